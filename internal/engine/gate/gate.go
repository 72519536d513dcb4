// Package gate answers the question "may a call start now?", for workers and the
// retry function alike. Five things can say no, and each has a file:
//
//   - term: the invocation's time is up, or its batch has stopped;
//   - hours: the job's window is closed;
//   - budget: the batch's poison, retry queue or cost budget is used up;
//   - health: the sink is down, or its replies point to a fault in the job;
//   - share: the invocation's part of the downstreams has no room.
//
// A Gate is a part of its owner's state machine. Its only I/O is one poll at a time, which it returns as an effect.
package gate

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/engine/drive"
	"github.com/sluice/sluice/internal/engine/env"
	"github.com/sluice/sluice/internal/engine/telemetry"
	"github.com/sluice/sluice/internal/ledger"
	"github.com/sluice/sluice/internal/rules/batch"
	"github.com/sluice/sluice/internal/rules/capacity"
	"github.com/sluice/sluice/internal/rules/retry"
	"github.com/sluice/sluice/internal/rules/usage"
	"github.com/sluice/sluice/internal/snapshot"
)

// Options say whose gate it is.
type Options struct {
	Batch *batch.Batch
	Gauge *batch.Gauge
	// Retry marks the retry function's.
	Retry bool
	// Began is when the worker's round did.
	Began time.Time
	// Until is when to stop starting calls, and Deadline when the invocation is killed.
	Until, Deadline time.Time
	Meter           *usage.Meter
}

// Gate admits one invocation's calls.
type Gate struct {
	Batch *batch.Batch
	// Metrics collects this invocation's metrics between one line and the next.
	Metrics telemetry.Values
	// Rows is where the items that it admits must be read. Look sets it.
	Rows snapshot.Reader
	seal *snapshot.Seal

	term
	hours  hours
	budget budget
	health health
	share  share

	env   *env.Env
	polls polls
}

// New returns a gate that has no share yet. The caller defers Finish.
func New(env *env.Env, o Options) *Gate {
	now := env.Now()
	g := &Gate{Batch: o.Batch, Metrics: telemetry.Values{}, Rows: env.Snapshots, env: env, polls: polls{heard: now, emitted: now},
		term: newTerm(now, o), budget: newBudget(o), health: newHealth(now, o), share: newShare(env, o)}
	g.check(now)
	return g
}

// Finish writes the last metrics.
func (g *Gate) Finish() { g.emit(g.env.Now()) }

func (g *Gate) emit(now time.Time) {
	g.env.Metrics.Emit(now, g.Batch.Job.Name, g.Batch.ID, g.Metrics)
	clear(g.Metrics)
	g.polls.emitted = now
}

// check closes the gate if there is no more point in waiting at it.
func (g *Gate) check(now time.Time) {
	switch {
	case g.closed != "":
	case g.budget.breached():
		g.Close(OverBudget)
	case !now.Before(g.until):
		g.Close(OutOfTime)
	default:
		if again := g.health.givesUp(now); !again.IsZero() {
			g.wait(again, Outage)
		}
	}
}

// Look closes the gate, before any work is taken on, if the batch is changing its
// destination or lacks an approval, or the downstreams have nothing for it.
func (g *Gate) Look(ctx context.Context) error {
	if g.Batch.Cause == batch.CauseDestination {
		g.Close(Stopped) // admit is waiting for the batch to have no share
		return nil
	}
	records := ledger.Downstreams(&g.Batch.Job)
	clearance, err := g.env.Ledger.Clearance(ctx, g.Batch, ledger.Records(records)...)
	if err != nil {
		return err
	}
	if err := g.clear(ctx, clearance); err != nil {
		return err
	}
	now := g.env.Now()
	g.expect(now, capacity.Look(now, g.share.who.Batch, g.Batch.Job, records))
	if g.retry && crowded(g.env, g.Batch, records) {
		g.Close(Backpressure)
	}
	return nil
}

func (g *Gate) expect(now time.Time, o capacity.Outlook) {
	if o.Paused != nil {
		g.Pause(batch.CauseDownstream, batch.DownstreamPaused(o.Paused))
	} else if o.Ready.Sub(now) > LongWait {
		g.wait(o.Ready, Blocked)
	}
}

// Ticket lets one call be made.
type Ticket struct {
	// Expires is when it is too late to make it.
	Expires time.Time
	probe   bool
}

// Take admits one call, of items that have been tried or of new ones, if it may start now.
// If not, it says when to ask again; the zero time means after the next event.
func (g *Gate) Take(now time.Time, tried bool) (t Ticket, ok bool, again time.Time) {
	if g.Batch.Overdue(now) {
		g.Close(OutOfTime)
	}
	if !g.affords(now) || !g.health.allows(tried, g.Busy(), g.Slots()) {
		return t, false, time.Time{}
	}
	t, ok, again = g.pace(now)
	if ok {
		t.probe = g.health.start(tried)
		t.Expires = drive.Earliest(t.Expires, g.Batch.PausesAt())
	}
	return t, ok, again
}

// affords reports whether the term and the budgets allow another call.
func (g *Gate) affords(now time.Time) bool {
	g.check(now)
	return g.closed == "" && !g.budget.mustReport() && !g.budget.mustPrepay()
}

// pace starts a call if the share has room for it.
func (g *Gate) pace(now time.Time) (t Ticket, ok bool, again time.Time) {
	if opens := g.keepHours(now); opens.After(now) {
		return t, false, opens
	}
	ready := g.share.pacer.Ready(now)
	if ready.IsZero() || ready.After(now) {
		if again := g.share.longWait(now, ready); !again.IsZero() {
			g.wait(again, Blocked)
		}
		return t, false, ready
	}
	g.share.pacer.Start()
	g.budget.charge()
	return Ticket{Expires: drive.Earliest(g.share.pacer.Expires(), g.hours.closes)}, true, time.Time{}
}

// Skip ends a call that was admitted and not made.
func (g *Gate) Skip(t Ticket) {
	g.share.pacer.Skip()
	g.budget.refund()
	g.health.end(t.probe)
}

// End ends a call that was made. The items' histories do not hold it yet.
func (g *Gate) End(now time.Time, t Ticket, items []*batch.Item, attempts []retry.Attempt) {
	// A call with many items is throttled if any is, and answered if any is.
	load, answer := 0, 0
	for i, a := range attempts {
		if a.Class == retry.Throttled && attempts[load].Class != retry.Throttled {
			load = i
		}
		if a.Answered() && !attempts[answer].Answered() {
			answer = i
		}
	}
	g.share.pacer.End(attempts[load].Start, attempts[load].End, attempts[load].Outcome, items[load].Tries.Throttled > 0)
	g.health.end(t.probe)
	if attempts[answer].Answered() {
		g.health.observe(now, items[answer:answer+1], attempts[answer])
	} else {
		g.health.observe(now, items[:min(len(items), capacity.BreakerFailures)], attempts[0])
	}
	for i, it := range items {
		if cause, reason := g.health.watch(it, attempts[i].Outcome); cause != "" {
			g.Pause(cause, reason)
		}
	}
	g.measure(attempts[load], attempts[answer].Class)
}

func (g *Gate) measure(load retry.Attempt, answer retry.Class) {
	g.Metrics.Add(telemetry.SinkCalls, 1)
	g.Metrics.Observe(telemetry.CallSeconds, float64(load.End.Sub(load.Start).Microseconds())/1e6)
	percent := 0.0 // the mean over calls is the rate, so its alarm needs no arithmetic
	switch {
	case load.Class == retry.Throttled:
		g.Metrics.Add(telemetry.SinkThrottles, 1)
	case answer == retry.Transient || answer == retry.Unauthorized:
		g.Metrics.Add(telemetry.SinkErrors, 1)
		percent = 100
	}
	g.Metrics.Observe(telemetry.SinkErrorRate, percent)
}

// Slots is how many calls may be in flight.
func (g *Gate) Slots() int { return g.share.pacer.Slots() }

// Startable is how many calls the share would let start within a moment, beside those in flight.
func (g *Gate) Startable() int { return g.share.pacer.Startable() }

// Busy is how many are in flight.
func (g *Gate) Busy() int { return g.share.pacer.Busy() }

// Began is when the worker's round began, and zero for the retry function.
func (g *Gate) Began() time.Time { return g.share.began }

// Silent is when a worker of the round that has since died or frozen was last heard of, or zero.
func (g *Gate) Silent() time.Time { return g.share.silent }

// Breaker is what the invocation knows of the sink's health. It is not to be changed.
func (g *Gate) Breaker() *capacity.Breaker { return &g.health.breaker }

// Count tells the budgets that so many more items wait to be retried, or are poison.
func (g *Gate) Count(retrying, poison int64) {
	g.budget.unreported.retrying += retrying
	g.budget.unreported.poison += poison
}

// Full reports whether so many items wait to be retried that new ones must not start.
// They still probe an outage, since all that wait may be bad.
func (g *Gate) Full() bool { return g.budget.full() && !g.health.breaker.Doubtful() }

// Committed counts an item's new state in the metrics, once the ledger has it.
func (g *Gate) Committed(state batch.State, n int64) {
	if m, counted := stateMetrics[state]; counted && n > 0 {
		g.Metrics.Add(m, float64(n))
	}
}

var stateMetrics = map[batch.State]telemetry.Metric{
	batch.Delivered: telemetry.ItemsDelivered, batch.Duplicate: telemetry.ItemsDuplicate, batch.Poison: telemetry.ItemsPoisoned,
}
