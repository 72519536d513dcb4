// Package reconcile ends a round. It checks on the open items, decides
// whether there is more to do, and alone may call a batch complete.
package reconcile

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/engine/env"
	"github.com/sluice/sluice/internal/engine/gate"
	"github.com/sluice/sluice/internal/engine/lifecycle"
	"github.com/sluice/sluice/internal/engine/view"
	"github.com/sluice/sluice/internal/engine/workflow"
	"github.com/sluice/sluice/internal/ledger"
	"github.com/sluice/sluice/internal/rules/batch"
	"github.com/sluice/sluice/internal/rules/capacity"
	"github.com/sluice/sluice/internal/rules/usage"
	"github.com/sluice/sluice/internal/snapshot"
)

// Run returns the cursor for the next lap, or for the execution's end.
func Run(ctx context.Context, env *env.Env, c workflow.Cursor) (workflow.Cursor, error) {
	ctx, meter, done := env.Meter(ctx)
	defer done()
	defer env.BookRest(ctx, meter, c.Batch)
	p := &pass{env: env, began: env.Now()}
	meter.Add(usage.Usage{Transitions: c.Enter(p.began)})
	p.cursor = c
	err := env.Ledger.Retry(ctx, func() error { return p.run(ctx) })
	if errors.Is(err, snapshot.ErrAltered) || errors.Is(err, ledger.ErrCorrupt) {
		return c.To(workflow.Incomplete), lifecycle.Altered(ctx, env, c.Batch, c.Epoch, err)
	}
	if errors.Is(err, batch.ErrStale) {
		if slices.ContainsFunc(c.Results, func(r workflow.Result) bool { return r.HandedOver }) {
			return c.To(workflow.HandedOver), nil
		}
		return c.To(workflow.Stale), nil
	}
	if err != nil {
		return c, err
	}

	b := p.view.Batch
	if err := lifecycle.Announce(ctx, env, b); err != nil {
		return c, err
	}
	switch {
	case !b.Status.Active():
		return p.leave(ctx)
	case b.Epoch != c.Epoch:
		return c.To(workflow.HandedOver), lifecycle.Launch(ctx, env, b)
	}
	return p.next, nil
}

// pass is one invocation.
type pass struct {
	env          *env.Env
	began        time.Time
	cursor, next workflow.Cursor
	view         *view.View
	// superseded lists the batches whose items this one's have replaced.
	superseded []string
	lines      lines
}

func (p *pass) run(ctx context.Context) (err error) {
	env := p.env
	if p.view, err = view.Glance(ctx, env, p.cursor.Batch); err != nil {
		return err
	}
	v, b := p.view, p.view.Batch
	usage.Attribute(ctx, b.Job.Name, b.ID)
	if b.Version < p.cursor.Moved {
		return ledger.ErrConflict // to look again, before any id is judged by the old destination
	}
	if err := b.Require(p.cursor.Epoch); err != nil || !b.Status.Active() {
		return err
	}
	if !v.Whole && (v.Progress.Resting.Summary.Behind.Count > 0 || !p.began.Before(v.Progress.Resting.Recount(b))) {
		if err := v.ReadResting(ctx, env); err != nil {
			return err
		}
	}
	phase := b.Clock.Phase
	b.Clock.Enter(p.began, batch.PhaseReconciling)
	v.Progress.Round = batch.Round{}
	if fault := v.Fault(); fault != "" {
		return p.mismatch(ctx, fault)
	}
	if err := p.checkOpenItems(ctx); err != nil {
		return err
	}
	if err := p.resendChecks(ctx); err != nil {
		return err
	}
	if err := p.checkLines(ctx); err != nil {
		return err
	}
	idle := v.Summary.Unsent(b.Total) <= 0 || v.Progress.Admitted >= b.Shape.Partitions && !slices.ContainsFunc(v.Parts, view.Part.Busy)
	if idle && !v.Checking() && !p.lines.moving {
		return p.conclude(ctx)
	}
	p.noteSent()
	p.settle()
	stopped, err := p.pauseIfStuck(ctx)
	if err != nil {
		return err
	}
	if !stopped && !p.pauseIfForbidden() && !p.pauseIfFailing() {
		p.carryOn(phase)
	}
	return p.save(ctx)
}

func (p *pass) save(ctx context.Context, more ...any) error {
	v := p.view
	v.Progress.Plot(p.env.Now(), v.Summary.Passed)
	v.Progress.Takeovers = v.Summary.Takeovers
	return p.env.Ledger.SaveWithUsage(ctx, &v.Progress.Usage, append(more, v.Batch, v.Progress)...)
}

// settle folds the partitions that can no longer change into the running sum.
// The projection needs those that finished lately, so they stay a while if few.
func (p *pass) settle() {
	v := p.view
	recent := p.began.Add(-capacity.Recent).UnixMilli()
	shelves := p.shelves(v.Progress.Settled)
	if !v.Whole {
		shelves.resting = v.Progress.Resting
	}
	for _, part := range v.Parts {
		lately := len(part.Holds) > 0 && part.Holds[len(part.Holds)-1].To > recent && len(v.Parts) <= workflow.MaxPartitions
		p.superseded = batch.AddToWake(p.superseded, slices.Concat(part.Superseded, part.Replaced)...)
		shelves.put(part, lately && v.Summary.Passed < v.Batch.Total.Count || part.Behind() > 0)
	}
	shelves.store(v.Progress)
}

// carryOn sets the next lap: at once, after a wait, or in a new execution.
func (p *pass) carryOn(phase batch.Phase) {
	v, b, c, now := p.view, p.view.Batch, p.cursor, p.env.Now()
	was := phase
	p.next = c.To(workflow.Admit)
	if len(c.Tasks) > 0 {
		p.next.Finished = 0
	}
	for _, r := range c.Results {
		p.next.Finished += r.Finished
	}
	if activity := p.activity(); activity != c.Activity || c.ActiveAt == 0 {
		p.next.Activity, p.next.ActiveAt = activity, now.Unix()
	}
	if !p.failed() && (!p.stood() || !v.Unconfirmed()) {
		b.Restarts = 0
	}
	if wait := p.lap(now).wait(); wait > 0 {
		p.next.Next, p.next.Wait = workflow.Wait, int(math.Ceil(min(wait, p.env.Execution/4).Seconds()))
		if len(c.Tasks) > 0 {
			phase = batch.PhaseRetrying
		}
	}
	if v.Summary.Passed == b.Total.Count {
		phase = batch.PhaseRetrying
	}
	if b.Cause == batch.CauseWindow {
		phase = batch.PhaseQueued
	}
	if p.settling() {
		phase = batch.PhaseSettling
		if was != phase {
			b.Notices++
		}
	}
	b.Clock.Enter(now, phase)
	if c.Spent(now, p.env.Execution) {
		b.Raise()
	}
}

// activity changes whenever anything happens to an item.
func (p *pass) activity() int64 {
	s := &p.view.Summary
	return s.Passed + s.Usage.SinkCalls + s.Duplicate.Count + s.Poison.Count + s.Discarded.Count
}

// idle is how long nothing has.
func (p *pass) idle(now time.Time) time.Duration {
	if c := p.cursor; c.ActiveAt != 0 && c.Activity == p.activity() {
		return now.Sub(time.Unix(c.ActiveAt, 0))
	}
	return 0
}

func (p *pass) lap(now time.Time) lap {
	v, b, c := p.view, p.view.Batch, p.cursor
	l := lap{
		unsent:     v.Summary.Passed < b.Total.Count && (b.Limit == 0 || v.Summary.Passed < b.Limit),
		handedOver: b.HandedOver == b.Epoch,
		admitWait:  time.Duration(c.Wait) * time.Second,
	}
	if p.failed() {
		l.failures = b.Restarts
	}
	for _, r := range c.Results {
		l.moved = l.moved || r.Items > 0 || r.Ended == gate.OutOfTime
		l.probed = l.probed || r.Ended == gate.Outage
	}
	l.held = max(0, v.Look(now).Ready.Sub(now))
	if b.Cause == batch.CauseWindow {
		l.closed = l.held
	}
	if at := b.PausesAt(); !at.IsZero() && v.Summary.Unsent(b.Total) > 0 {
		l.late = max(at.Sub(now), time.Second)
	}
	if len(c.Tasks) == 0 && (b.Cause == "" || b.Cause == batch.CauseRetryQueue || b.Cause == batch.CauseOrder) {
		l.idle = p.idle(now)
	}
	if p.settling() {
		l.settling, l.recount = true, p.recount().Sub(now)
	}
	if breaker := &v.Gauge.Breaker; breaker.Open() {
		l.outage, l.probe = true, breaker.NextProbe(false).Sub(now)
	}
	for _, it := range v.Items() {
		if due := it.Due.Sub(now); it.State.Moving() {
			if l.moving == 0 || due < l.soonest {
				l.soonest = due
			}
			l.moving++
		}
	}
	return l
}

// leave ends the execution of a batch that has stopped.
func (p *pass) leave(ctx context.Context) (workflow.Cursor, error) {
	b := p.view.Batch
	p.env.Log.InfoContext(ctx, "batch stopped", "job", b.Job.Name, "batch", b.ID, "status", b.Status, "cause", b.Cause)
	lifecycle.WithdrawNeed(ctx, p.env, b.ID, p.view.Downstreams)
	for _, id := range p.superseded {
		if id != b.ID {
			if err := p.release(ctx, id); err != nil {
				return p.cursor, err
			}
		}
	}
	if len(p.superseded) > 0 {
		if err := lifecycle.WantSweep(ctx, p.env); err != nil {
			return p.cursor, err
		}
	}
	if b.Status.Complete() {
		return p.cursor.To(workflow.Complete), nil
	}
	return p.cursor.To(workflow.Incomplete), nil
}

// release wakes a batch whose last poison this one has superseded. One with
// poison or accepted items left stays as it is, or two batches could wake each other for ever.
func (p *pass) release(ctx context.Context, id string) error {
	other, err := view.Take(ctx, p.env, id)
	if err != nil {
		return err
	}
	// A few poison items may be those whose discarding this read has yet to see.
	if left := other.Summary.Poison.Count; left > 0 && left <= ledger.MaxWrites && other.Batch.Status == batch.NeedsReview {
		if err := p.env.Sleep(ctx, ledger.LongestTransaction); err != nil {
			return err
		}
		if other, err = view.Take(ctx, p.env, id); err != nil {
			return err
		}
	}
	if other.Summary.Poison.Count > 0 || other.Batch.Status != batch.NeedsReview {
		return lifecycle.Recount(ctx, p.env, other)
	}
	return lifecycle.Wake(ctx, p.env, id, "items were superseded by batch "+batch.Short(p.view.Batch.ID), lifecycle.InReview)
}
