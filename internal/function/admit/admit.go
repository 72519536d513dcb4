// Package admit starts a round: whether the budgets let the batch
// send at all, which partitions it works on, and with how many workers.
package admit

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/engine/drive"
	"github.com/sluice/sluice/internal/engine/env"
	"github.com/sluice/sluice/internal/engine/gate"
	"github.com/sluice/sluice/internal/engine/lifecycle"
	"github.com/sluice/sluice/internal/engine/telemetry"
	"github.com/sluice/sluice/internal/engine/view"
	"github.com/sluice/sluice/internal/engine/workflow"
	"github.com/sluice/sluice/internal/ledger"
	"github.com/sluice/sluice/internal/rules/batch"
	"github.com/sluice/sluice/internal/rules/capacity"
	"github.com/sluice/sluice/internal/rules/retry"
	"github.com/sluice/sluice/internal/rules/usage"
	"github.com/sluice/sluice/internal/snapshot"
)

// maxActive bounds Progress.Active, and so that record's size.
const maxActive = 30_000

// Run returns the round's tasks or, if there are none, goes on to reconcile.
func Run(ctx context.Context, env *env.Env, c workflow.Cursor) (next workflow.Cursor, err error) {
	ctx, meter, done := env.Meter(ctx)
	defer done()
	meter.Add(usage.Usage{Transitions: c.Enter(env.Now())})
	err = env.Ledger.Retry(ctx, func() error {
		next = c.To(workflow.Reconcile)
		v, err := glance(ctx, env, c)
		if err != nil {
			return err
		}
		usage.Attribute(ctx, v.Batch.Job.Name, c.Batch)
		if err := v.Batch.Require(c.Epoch); err != nil {
			return err
		}
		if !v.Batch.Status.Active() || v.Fault() != "" {
			return nil
		}
		was := v.Batch.Destination
		err = round(ctx, env, v, &next)
		if was.Address != "" && was != v.Batch.Destination {
			next.Moved = v.Batch.Version
		}
		if err == nil && uncleared(env, v) {
			next = next.To(workflow.Plan)
		}
		return err
	})
	switch {
	case errors.Is(err, batch.ErrStale):
		return c.To(workflow.Stale), nil
	case errors.Is(err, snapshot.ErrAltered), errors.Is(err, ledger.ErrCorrupt):
		return c.To(workflow.Reconcile), lifecycle.Altered(ctx, env, c.Batch, c.Epoch, err)
	}
	return next, err
}

// glance waits for the write that began the execution. A read that missed it would end the execution as stale.
func glance(ctx context.Context, env *env.Env, c workflow.Cursor) (v *view.View, _ error) {
	err := env.Ledger.Whole(ctx, func() (agree bool, err error) {
		v, err = view.Glance(ctx, env, c.Batch)
		return err == nil && v.Batch.Epoch >= c.Epoch, err
	})
	return v, err
}

func round(ctx context.Context, env *env.Env, v *view.View, c *workflow.Cursor) error {
	b, s := v.Batch, &v.Summary
	now := env.Now()
	b.Cause, b.Reason = "", ""
	if s.Unsent(b.Total) == 0 {
		return allowChecks(ctx, env, v)
	}
	if paused := v.Look(now).Paused; paused != nil {
		b.Pause(now, batch.CauseDownstream, batch.DownstreamPaused(paused))
		return save(ctx, env, v, nil)
	}
	if err := setGauge(ctx, env, v); err != nil {
		return err
	}
	b.HandedOver = 0
	b.PoisonAccepted = min(b.PoisonAccepted, s.Poison.Count)
	if cause, reason := breach(v, env.WorkerMB); cause != "" {
		b.Pause(now, cause, reason)
		return save(ctx, env, v, nil)
	}
	if b.Overdue(now) {
		b.PauseLate(now)
		return save(ctx, env, v, nil)
	}
	ready, err := prepare(ctx, env, v)
	if err != nil {
		return err
	}
	if !ready {
		return save(ctx, env, v, nil)
	}
	stateNeed(ctx, env, v)
	now = env.Now() // preparing can take a while

	outlook := v.Look(now)
	concurrency := outlook.Concurrency(min(b.Job.Workers, env.MaxWorkers))
	if b.Order != nil {
		concurrency = 1
	}
	size := roundSize(b, outlook, concurrency, c.Finished, env.Round)
	breaker := &v.Gauge.Breaker
	if outage := v.Outage(); outage != nil {
		b.Cause, b.Reason = batch.CauseOutage, outage.String()
	}
	if wait := backpressure(v, outlook, now); wait > 0 {
		size, c.Wait = 0, int(math.Ceil(min(wait, time.Hour).Seconds()))
	}
	r := batch.Round{Began: now, Until: now.Add(env.Round), Epoch: b.Epoch}
	indexes, fresh, err := choose(ctx, env, v, size, r.Awaits(now, b))
	if err != nil {
		return err
	}
	probe := len(indexes) > 0 && breaker.Down(now) > capacity.LongOutage
	if probe && b.Order == nil {
		// The round is one probe, from anywhere in the input.
		indexes = []int{indexes[int(drive.Random(env)*float64(len(indexes)))]}
	}
	if len(indexes) == 0 {
		if b.Cause != batch.CauseOutage && b.Cause != batch.CauseRetryQueue {
			v.Progress.Sending = time.Time{}
		}
		phase := batch.PhaseQueued
		if s.Retrying.Count > 0 && b.Cause != batch.CauseQuota && b.Cause != batch.CauseWindow {
			phase = batch.PhaseRetrying
		}
		b.Clock.Enter(now, phase)
		return save(ctx, env, v, nil)
	}

	b.BeginRound(now)
	if v.Progress.Sending.Before(b.Resumed) || v.Progress.Sending.IsZero() {
		v.Progress.Sending = now
	}
	v.Progress.Round = r
	v.Progress.Plot(now, s.Passed)
	if err := save(ctx, env, v, fresh); err != nil {
		return err
	}
	*c = c.To(workflow.Work)
	c.Concurrency = min(concurrency, len(indexes))
	more := len(indexes) == size && s.Done+len(indexes) < b.Shape.Partitions
	task := workflow.Task{Batch: b.ID, Epoch: b.Epoch, More: more, Probe: probe, Began: now.UnixMilli(), Until: r.Until.UnixMilli()}
	c.Tasks = workflow.Tasks(task, indexes, c.Concurrency)
	env.Metrics.Emit(now, b.Job.Name, b.ID, telemetry.Values{telemetry.Concurrency: {float64(c.Concurrency)}})
	return nil
}

// roundSize is how many partitions should keep the workers busy for a whole round.
func roundSize(b *batch.Batch, o capacity.Outlook, workers, finished int, round time.Duration) int {
	size := max(8*workers, 4*finished)
	if o.Rate < capacity.Unpaced {
		items := o.Rate * float64(b.Job.Sink.ItemsPerCall()) * round.Seconds()
		size = max(size, 2*workers+int(min(items*float64(b.Shape.Partitions)/float64(b.Total.Count), workflow.MaxPartitions)))
	}
	return min(size, workflow.MaxPartitions)
}

// breach says why the batch must pause, if it must.
func breach(v *view.View, workerMB int) (batch.Cause, string) {
	b := v.Batch
	if cause, reason := b.Breach(v.Summary.Poison.Count, v.CostUSD()); cause != "" {
		return cause, reason
	}
	if it := firstOfSeveralUnclear(v); it != nil {
		return batch.CauseUnclear, fmt.Sprintf("the first replies do not show that anything was applied (item %d: %s)", it.Ordinal,
			it.Reason)
	}
	switch need := b.Shape.MemoryMB(b.Job); {
	case need > workerMB:
		return batch.CauseMemory, fmt.Sprintf("a worker needs %d MB of memory, but the stack gives it %d", need, workerMB)
	case v.Gauge.Breaker.Outlasted(b.Job.Retry.MaxOutage.D()):
		return batch.CauseOutage, fmt.Sprintf("the sink has been failing for longer than retry.max_outage (%s), since %s: %s",
			b.Job.Retry.MaxOutage.D(), v.Gauge.Breaker.Opened.UTC().Format(time.RFC3339), v.Gauge.Breaker.Error)
	case v.Progress.Admitted-v.Progress.Settled.Done >= maxActive && v.Summary.Poison.Count >= maxActive/2:
		return batch.CausePoison, fmt.Sprintf("%d partitions have open items; review the poison before more are started",
			v.Progress.Admitted-v.Progress.Settled.Done)
	}
	return "", ""
}

// firstOfSeveralUnclear finds the run of unclear replies that no worker sees when each makes only a few calls.
func firstOfSeveralUnclear(v *view.View) *batch.Item {
	unclear := slices.DeleteFunc(v.Items(), func(it *batch.Item) bool {
		return !it.Tries.Unclear || it.Receipt.At <= v.Batch.Resumed.UnixMilli()
	})
	if v.Summary.Taken() > 0 || len(unclear) < retry.Several {
		return nil
	}
	return unclear[0]
}

// backpressure returns how long to admit nothing, and puts the reason on the batch.
func backpressure(v *view.View, o capacity.Outlook, now time.Time) time.Duration {
	b := v.Batch
	if wait := o.Ready.Sub(now); wait > gate.LongWait {
		what := map[capacity.Holdup]string{
			capacity.HeldByQuota: "its quota is used up",
			capacity.HeldBySink:  "the sink asked for a wait",
			capacity.HeldByRate:  "its rate allows no call",
		}[o.Cause]
		b.Cause = batch.Cause(o.Cause)
		b.Reason = fmt.Sprintf("waiting for %s: %s until %s", o.Downstream, what, o.Ready.UTC().Format(time.RFC3339))
		if o.Cause == capacity.HeldByWindow {
			b.Reason = "waiting for the job's window, which opens " + o.Ready.In(b.Job.Hours.Zone.Location).Format("Mon 2 Jan 15:04 MST")
		}
		if o.Promised {
			b.Reason = fmt.Sprintf("waiting for %s: what is left of its quota is promised to other batches", o.Downstream)
		}
		return wait
	}
	// Those that fill the queue may be waiting for the rest of a dead worker's bulk call.
	awaited := slices.ContainsFunc(v.Parts, func(p view.Part) bool { return len(p.Calls) > 0 })
	if n := v.Summary.Retrying.Count; n >= b.Job.Budgets.RetryQueue && v.Summary.Passed < b.Total.Count && !v.Gauge.Breaker.Doubtful() &&
		!awaited {
		b.Cause, b.Reason = batch.CauseRetryQueue, fmt.Sprintf("waiting for the retry queue: %d items fill budgets.retry_queue", n)
		return time.Second
	}
	return 0
}

// choose picks up to size partitions that are free by a time: those begun first, and then
// new ones in the manifest's order, whose records it returns.
func choose(ctx context.Context, env *env.Env, v *view.View, size int, by time.Time) (indexes []int, fresh []*batch.Partition, err error) {
	b := v.Batch
	// A worker waits for a lease only before it has sent anything, so those that are leased come first.
	rank := func(p view.Part) int {
		switch {
		case b.Order != nil:
			return p.Index
		case !p.Lease.IsZero():
			return 0
		case p.Next > 0:
			return 1
		}
		return 2
	}
	for _, p := range slices.SortedStableFunc(slices.Values(v.Parts), func(x, y view.Part) int { return rank(x) - rank(y) }) {
		switch {
		case len(indexes) == size || !v.Sendable(p.Partition):
		case !p.Leased(by):
			indexes = append(indexes, p.Index)
		case b.Order != nil:
			return indexes, nil, nil // none may go before this one
		}
	}
	if len(indexes) == size || v.Progress.Admitted == b.Shape.Partitions {
		return indexes, nil, nil
	}
	m, err := env.Snapshots.Manifest(ctx, b.Snapshot)
	if err != nil {
		return nil, nil, err
	}
	if len(m.Partitions) != b.Shape.Partitions || v.Progress.Admitted > len(m.Partitions) || v.Progress.Admitted < 0 {
		return nil, nil, fmt.Errorf("%w: the count of partitions", ledger.ErrCorrupt)
	}
	for _, index := range m.Order(b.InOrder)[v.Progress.Admitted:] {
		p := m.Record(b.ID, index)
		if len(indexes) == size || !v.Sendable(p) {
			break
		}
		indexes, fresh = append(indexes, index), append(fresh, p)
	}
	return indexes, fresh, nil
}

// save writes the batch and its progress, in one transaction with the records of
// the partitions that it admits. The batch's version carries the epoch check.
func save(ctx context.Context, env *env.Env, v *view.View, fresh []*batch.Partition) error {
	if len(fresh) == 0 {
		return env.Ledger.SaveWithUsage(ctx, &v.Progress.Usage, v.Batch, v.Progress)
	}
	for chunk := range slices.Chunk(fresh, ledger.MaxWrites-4) {
		for _, p := range chunk {
			v.Progress.Active = append(v.Progress.Active, p.Index)
		}
		v.Progress.Admitted += len(chunk)
		if err := env.Ledger.SaveWithUsage(ctx, &v.Progress.Usage, append(ledger.Records(chunk), v.Batch, v.Progress)...); err != nil {
			return err
		}
	}
	return nil
}
