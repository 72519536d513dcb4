package gate

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/engine/drive"
	"github.com/sluice/sluice/internal/engine/env"
	"github.com/sluice/sluice/internal/ledger"
	"github.com/sluice/sluice/internal/rules/batch"
	"github.com/sluice/sluice/internal/rules/capacity"
)

// share is one invocation's lease on a part of its job's downstreams.
type share struct {
	// who and began never change.
	who   capacity.Ask
	began time.Time

	pacer capacity.Pacer
	// interval is the time between calls that the downstreams allow, to all holders together.
	interval time.Duration
	// short counts the polls in a row that gave less than a fair part, or nothing.
	short  int
	silent time.Time
}

func newShare(env *env.Env, o Options) share {
	return share{began: o.Began,
		who: capacity.Ask{Holder: strconv.FormatUint(env.Uint64(), 36), Batch: batch.Short(o.Batch.ID), Job: &o.Batch.Job, Retry: o.Retry}}
}

// longWait returns when to come back, if the next call is known to be far off. A small
// share may grow at the next poll, so only a slow downstream or a hint is a known wait.
func (s *share) longWait(now, ready time.Time) time.Time {
	if hold := s.pacer.Hold(); hold.Sub(now) > LongWait {
		return hold
	}
	if s.interval > LongWait && ready.Sub(now) > LongWait {
		return drive.Earliest(ready, now.Add(s.interval))
	}
	return time.Time{}
}

// renewal is one poll's business with the downstreams.
type renewal struct {
	ask     capacity.Ask
	release *capacity.Leftover

	// grant is nil unless the share was renewed.
	grant   *capacity.Grant
	outlook capacity.Outlook
	silent  time.Time
	// crowded is set if the batch has its part of the retry function's invocations without this one.
	crowded bool
}

// crowded reports whether a batch has its part of the retry queue's consumers, which is a quarter.
func crowded(env *env.Env, b *batch.Batch, records []*capacity.Downstream) bool {
	return records[0].Retriers(env.Now(), batch.Short(b.ID)) >= max(1, env.Consumers/4)
}

// renew runs as an effect. Each record is written alone: transactions over a contended record fail each other.
func (r *renewal) renew(ctx context.Context, env *env.Env, b *batch.Batch, records []*capacity.Downstream, joining bool) error {
	ask, left := r.ask, records
	var given *capacity.Grant
	stale := false
	return env.Ledger.Retry(ctx, func() error {
		if stale {
			if spread := left[0].Stagger(); spread > 0 {
				if err := env.Sleep(ctx, time.Duration(drive.Random(env)*float64(spread))); err != nil {
					return err
				}
			}
			for _, d := range left {
				*d = capacity.Downstream{Name: d.Name}
			}
			if err := env.Ledger.Load(ctx, ledger.Records(left)...); err != nil {
				return err
			}
		}
		stale = true
		now := env.Now()
		if r.release != nil {
			for _, d := range left {
				capacity.Release(now, d, ask, *r.release)
			}
			return saveEach(ctx, env, &left)
		}
		if joining && ask.Retry && given == nil && crowded(env, b, records) {
			r.crowded = true
			return nil
		}
		grant, tried := capacity.Renew(now, left, ask), len(left)
		if given != nil {
			grant = grant.Within(*given)
		}
		if grant.Changed {
			err := saveEach(ctx, env, &left)
			if len(left) < tried {
				given, ask = &grant, ask.After(grant)
			}
			if err != nil {
				return err
			}
		}
		r.grant, r.outlook = &grant, capacity.Look(now, ask.Batch, *ask.Job, records)
		return nil
	})
}

// saveEach leaves in records those that had changed since they were read.
func saveEach(ctx context.Context, env *env.Env, records *[]*capacity.Downstream) error {
	all, errs := *records, make([]error, len(*records))
	_ = drive.Each(ctx, env, len(all), len(all), func(ctx context.Context, i int) error {
		errs[i] = env.Ledger.Save(ctx, all[i])
		return nil
	})
	*records = nil
	for i, err := range errs {
		if errors.Is(err, ledger.ErrConflict) {
			*records = append(*records, all[i])
		} else if err != nil {
			return err
		}
	}
	return errors.Join(errs...)
}

// granted takes a renewal, and reports whether the holder has nothing to go on with until its outlook says.
func (s *share) granted(now time.Time, r renewal) (blocked bool) {
	s.pacer.Granted(now, r.ask, *r.grant)
	s.interval = time.Duration(float64(time.Second) / r.outlook.Rate)
	s.short++
	if !s.pacer.Short() && (r.grant.Rate > 0 || r.ask.WantSlots == 0) {
		s.short = 0
	}
	// A holder goes on with the quota and the credit that it has in hand.
	return r.outlook.Paused != nil || r.outlook.Cause == capacity.HeldBySink || s.pacer.Blocked(now) && r.outlook.Cause == capacity.HeldByQuota
}
