package starter

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/batch"
	"github.com/sluice/sluice/internal/deps"
	"github.com/sluice/sluice/internal/submit"
)

// lookBack is how long before a window's start an object may be dated and still
// be found. S3 dates a multipart upload from when it began, so a watermark alone
// would pass over one that ended after the window closed.
const lookBack = 7 * 24 * time.Hour

// tick submits the objects that have come since the last window, and closes this
// one in the same transaction. It returns nil if there is nothing to submit.
func (st start) tick(ctx context.Context, env *deps.Env, o submit.Order) (s *batch.Submission, err error) {
	err = env.Ledger.Retry(ctx, func() error {
		s, err = st.window(ctx, env, o)
		return err
	})
	return s, err
}

func (st start) window(ctx context.Context, env *deps.Env, o submit.Order) (*batch.Submission, error) {
	w := &batch.Watermark{Job: o.Job.Name, Source: o.Source}
	if err := env.Ledger.Load(ctx, w); err != nil {
		return nil, err
	}
	if w.Submission != "" {
		last := &batch.Submission{ID: w.Submission}
		// Until the last window has become a batch, it is not known where this one starts.
		if err := env.Ledger.Load(ctx, last); err != nil || last.Open() && last.Version > 0 {
			return nil, err
		}
		if last.Batch != "" {
			w.Before = w.After
		}
	}
	var before, taken []string
	if w.Before.Taken != "" {
		if err := env.Snapshots.GetJSON(ctx, w.Before.Taken, &before); err != nil {
			return nil, err
		}
	}
	now := slices.MaxFunc([]time.Time{env.Now().UTC(), w.Before.At}, time.Time.Compare)
	objects, err := submit.Under(ctx, env.Inputs, st.bucket, st.key, func(object batch.Object, modified time.Time) bool {
		name := batch.Hash(object.Key, object.ETag, modified.UTC().Format(time.RFC3339))[:32]
		if modified.After(now.Add(-lookBack)) {
			taken = append(taken, name)
		}
		_, seen := slices.BinarySearch(before, name)
		return !seen && (w.Before.At.IsZero() || modified.After(w.Before.At.Add(-lookBack)))
	})
	if err != nil || len(objects) == 0 {
		return nil, err
	}
	slices.Sort(taken)
	w.After = batch.Edge{At: now, Taken: "snapshots/inputs/taken-" + batch.Hash(taken...) + ".json"}
	if err := env.Snapshots.PutJSON(ctx, w.After.Taken, taken); err != nil {
		return nil, err
	}
	// The same window is the same submission, but for a new try after a rejection.
	o.Objects, o.Nonce = objects, w.Submission
	o.With = func(id string) []any {
		w.Submission = id
		return []any{w}
	}
	return submit.Submit(ctx, env, o)
}
