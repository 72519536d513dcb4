// Package worker is one Map iteration. It leases partitions one after another, feeds their
// items to a send.Loop, and checkpoints behind it.
package worker

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/engine/env"
	"github.com/sluice/sluice/internal/engine/gate"
	"github.com/sluice/sluice/internal/engine/lifecycle"
	"github.com/sluice/sluice/internal/engine/send"
	"github.com/sluice/sluice/internal/engine/workflow"
	"github.com/sluice/sluice/internal/ledger"
	"github.com/sluice/sluice/internal/rules/batch"
	"github.com/sluice/sluice/internal/rules/capacity"
	"github.com/sluice/sluice/internal/rules/usage"
	"github.com/sluice/sluice/internal/snapshot"
)

// Run works on its task's partitions until they are done or the round ends. An outcome that
// is expected is a result; an error has Step Functions run the task again.
func Run(ctx context.Context, env *env.Env, task workflow.Task, deadline time.Time) (workflow.Result, error) {
	ctx, meter, done := env.Meter(ctx)
	defer done()
	defer env.BookRest(ctx, meter, task.Batch)
	o := gate.Options{Began: time.UnixMilli(task.Began), Until: time.UnixMilli(task.Until), Deadline: deadline, Meter: meter}
	if task.Began == 0 {
		o.Began = env.Now()
	}
	partitions := append([]int{task.Partition}, task.Then...)
	for {
		if !env.Now().Before(o.Until) {
			return workflow.Result{Ended: gate.OutOfTime}, nil
		}
		result, err := try(ctx, env, task, &partitions, o)
		switch {
		case errors.Is(err, snapshot.ErrAltered), errors.Is(err, ledger.ErrCorrupt):
			return workflow.Result{Ended: gate.Stopped}, lifecycle.Altered(ctx, env, task.Batch, task.Epoch, err)
		case errors.Is(err, batch.ErrLeaseHeld):
			// The holder is about to give the lease back, or is dead and will let it expire.
			err = env.Sleep(ctx, min(capacity.PollEvery, max(env.Now().Sub(o.Began)/20, 20*time.Millisecond)))
		case errors.Is(err, ledger.ErrConflict):
			err = env.Ledger.Backoff(ctx, 1)
		default:
			return result, err
		}
		if err != nil {
			return workflow.Result{}, err
		}
	}
}

// try claims the first of the partitions that has work left, and works from there on. It returns
// ErrLeaseHeld or ErrConflict only if it did not get that lease.
func try(ctx context.Context, env *env.Env, task workflow.Task, partitions *[]int, o gate.Options) (_ workflow.Result, err error) {
	o.Gauge = &batch.Gauge{Batch: task.Batch}
	if o.Batch, err = env.Ledger.Batch(ctx, task.Batch, o.Gauge); err != nil {
		return workflow.Result{}, err
	}
	b := o.Batch
	usage.Attribute(ctx, b.Job.Name, b.ID)
	if b.Require(task.Epoch) != nil || !b.Status.Active() {
		return workflow.Result{Ended: gate.Stopped}, nil
	}
	// The first partition may be this task's own, from before a crash.
	p, rest, err := find(ctx, env, b, *partitions, batch.Round{Began: o.Began, Until: o.Until}.Awaits(env.Now(), b))
	if p == nil || err != nil {
		return workflow.Result{Ended: workflow.Done}, err
	}
	if p.Leased(env.Now()) {
		*partitions = append([]int{p.Index}, rest...)
		return workflow.Result{}, batch.ErrLeaseHeld
	}

	g := gate.New(env, o)
	defer g.Finish()
	loop, err := send.New(env, g)
	if err == nil {
		err = g.Look(ctx)
	}
	if err != nil || g.Closed() != "" {
		return workflow.Result{Ended: g.Closed()}, err
	}
	loop.Workers = max(task.Workers, 1)
	w := &worker{env: env, loop: loop, task: task, batch: b, then: rest}
	first, err := w.open(ctx, p, w.reach(w.room()))
	if err != nil {
		return workflow.Result{}, err
	}
	w.take(first)

	err = loop.Run(ctx, w)
	if errors.Is(err, ledger.ErrConflict) {
		err = errors.New("the ledger is too contended: " + err.Error())
	}
	w.seeOthersOut(ctx)
	w.result.Ended = cmp.Or(w.result.Ended, g.Closed(), workflow.Done)
	env.Log.InfoContext(ctx, "worker ended", "job", b.Job.Name, "batch", b.ID, "partition", p.Index, "fence", p.Fence,
		"ended", w.result.Ended, "items", w.result.Items)
	return w.result, err
}
