// Package send is the one loop that takes items to the sink, for the worker and the retry
// function alike: it claims their ids, calls as the gate allows, makes the short retries, and
// writes the records of the items that have one. No item waits for another, but in an ordered batch for those of its line.
//
// Beyond logs and metrics, a Loop does no I/O but through the effects that it returns.
package send

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/engine/claim"
	"github.com/sluice/sluice/internal/engine/drive"
	"github.com/sluice/sluice/internal/engine/env"
	"github.com/sluice/sluice/internal/engine/gate"
	"github.com/sluice/sluice/internal/rules/batch"
	"github.com/sluice/sluice/internal/rules/record"
	"github.com/sluice/sluice/internal/rules/retry"
	"github.com/sluice/sluice/internal/sink"
)

// programMB is the part of budgets.memory_mb that the program itself takes, with a margin.
const programMB = 52

// Source is where a loop's items come from.
type Source interface {
	// Feed adds items for as long as the loop is hungry.
	Feed(now time.Time)
	// Left is how many it has in view and has yet to add, and Exhausted says that it will find no more.
	Left() int
	Exhausted() bool
	// Step does the source's own work after the loop's, and says when it is next due.
	Step(now time.Time) time.Time
}

// Loop is a drive.Machine.
type Loop struct {
	Gate *gate.Gate
	// Workers is how many loops share the batch's new items.
	Workers int

	env  *env.Env
	sink sink.Sink
	// connections are nil unless the sink has any that count.
	connections sink.Connections
	policy      retry.Policy
	ids         *claim.Resolver
	source      Source
	// bounded ends with the gate's cut-off, so that no call outlives the invocation.
	bounded context.Context //nolint:containedctx // lives exactly as long as Run
	perCall int
	// bulk is set for an HTTP API that takes several items in a call.
	bulk bool
	gatherer
	// checks is set once it has had an item to check, which takes a call to itself.
	checks bool

	// fresh holds the items that have had no call, in order, and again those whose next one is due.
	// Resting holds the others, soonest first.
	fresh, again, resting []*Item
	// unclaimed are those in fresh whose claim has yet to start, and claiming is set while others are being made.
	unclaimed []*Item
	claiming  bool
	// flying holds the calls under way, oldest first, and appeals the last attempts that are not booked yet.
	flying  []*call
	appeals []appeal
	// held counts the items that it has under a lease of their own, and writes the effects that write records.
	held, writes int
	outbox
	lines
	relay
	// bytes is the size of the payloads in hand.
	bytes int64
	pace  pace
	// retriesFail is set unless the latest retry succeeded, and spread counts the probes of this outage.
	retriesFail bool
	spread      int
	// failing counts the first attempts that have failed in a row. The items after those would be poor witnesses.
	failing int
	// kept holds the witnesses, once they have been kept back and put out of order.
	kept []*Item

	effects []drive.Effect
}

// New returns a loop behind a gate.
func New(env *env.Env, g *gate.Gate) (*Loop, error) {
	j := g.Batch.Job
	policy, err := retry.New(j)
	if err != nil {
		return nil, err
	}
	s, err := env.OpenSink(j)
	if err != nil {
		return nil, fmt.Errorf("open the sink: %w", err)
	}
	if env.LimitMemory != nil {
		env.LimitMemory(max(j.Budgets.MemoryMB-programMB, programMB))
	}
	return &Loop{Gate: g, Workers: 1, env: env, sink: s, policy: policy, ids: claim.New(env, g.Batch),
		perCall: j.Sink.ItemsPerCall(), bulk: j.Sink.Bulk() != nil, gatherer: gatherer{gathered: map[string]*party{}},
		retriesFail: true, lines: lines{byKey: map[string]*line{}}}, nil
}

// Run sends a source's items until there are no more or the gate closes, and all is written.
func (l *Loop) Run(ctx context.Context, source Source) error {
	bounded, stop := l.env.WithDeadline(ctx, l.Gate.CutOff())
	defer stop()
	l.source, l.bounded = source, bounded
	defer l.connect(ctx)()
	l.env.Drive(ctx, l)
	return l.Gate.Err
}

// Then is what an effect returns: the rest of its work, which the loop does in its own time.
type Then func(now time.Time)

// Go starts an effect, which must share nothing that the loop changes meanwhile.
func (l *Loop) Go(effect func(ctx context.Context) Then) {
	l.effects = append(l.effects, func(ctx context.Context) any { return effect(ctx) })
}

// Step implements drive.Machine.
func (l *Loop) Step(now time.Time, event any) ([]drive.Effect, time.Time) {
	l.effects = l.effects[:0]
	switch ev := event.(type) {
	case Then:
		if ev != nil {
			ev(now)
		}
	case gate.Polled:
		l.Gate.Heard(l.bounded, now, ev)
	}
	wake := drive.Earliest(l.hear(now), l.dispatch(now))
	if l.Gate.Closed() != "" {
		l.hear(now)
		l.evict(now)
	}
	wake = drive.Earliest(wake, l.source.Step(now), l.post(now), l.keepOrder(now))

	waiting := len(l.fresh) + len(l.again) + len(l.resting) + len(l.appeals) + len(l.asked) + l.writes + len(l.unread) + l.behind
	done := l.Gate.Busy() == 0 && (l.Gate.Closed() != "" || waiting+l.held == 0 && l.source.Exhausted()) && len(l.appeals) == 0 &&
		!l.claiming
	wasOpen := l.Gate.Closed() == ""
	poll, polls := l.Gate.Step(now, l.calls(waiting+l.source.Left()), done)
	if poll != nil {
		l.effects = append(l.effects, l.trimmed(poll))
	}
	if wasOpen && l.Gate.Closed() != "" {
		wake = now
	}
	return l.effects, drive.Earliest(wake, polls)
}

func (l *Loop) calls(items int) int {
	if l.checks {
		return items
	}
	return (items + l.perCall - 1) / l.perCall
}

// Hungry reports whether the loop wants another item. It keeps a little ahead of the calls, and
// further where ids take time to claim, or where an outage may be only a stretch of bad items.
func (l *Loop) Hungry() bool { return len(l.asked) == 0 && l.roomy() }

func (l *Loop) roomy() bool {
	b := l.Gate.Batch
	ahead := max(l.Gate.Slots(), 2*witnesses) * l.perCall
	if len(b.Job.Input.ID) > 0 || b.Order != nil {
		ahead = max(2*ahead, min(l.pace.recent(), 4*claimsTogether))
	}
	roomy := len(l.fresh)+len(l.unread) < ahead || l.spreads()
	return roomy && l.Gate.Closed() == "" && (len(l.fresh)+len(l.again)+len(l.resting) == 0 || l.bytes < b.Shape.SpareBytes(b.Job)/4)
}

// Add takes an item and its record.
func (l *Loop) Add(now time.Time, it *Item, r *record.Record) {
	if it.Window != nil && l.Gate.Batch.Order != nil {
		l.join(it, r)
		return
	}
	l.take(now, it, r)
}

// take is Add for an item whose turn has come.
func (l *Loop) take(now time.Time, it *Item, r *record.Record) {
	it.waits = it.State == batch.Retrying
	if !it.Calling.IsZero() {
		it.Book(l.policy, retry.Attempt{Outcome: unreported, Start: it.Calling, End: it.Calling}, drive.Random(l.env))
		it.PlanCheck(now, &l.Gate.Batch.Job)
		l.settle(now, it)
		return
	}
	if !l.addCheck(now, it, r) && !l.addToCall(now, it, r) {
		l.admit(now, it, r)
	}
}

// admit puts an item in line for a call.
func (l *Loop) admit(now time.Time, it *Item, r *record.Record) {
	sendable := l.render(now, it, r)
	switch {
	case it.id != nil && (sendable || it.Class == batch.InDoubt):
		it.stage = claiming
		l.unclaimed = append(l.unclaimed, it)
	case sendable:
		it.stage = queued
	default:
		l.settle(now, it)
		return
	}
	l.fresh = append(l.fresh, it)
}

// unreported is the outcome of an attempt whose holder died.
var unreported = retry.Outcome{Class: retry.Transient, MayHaveApplied: true, Detail: "the function that made the attempt died"}

// render reports whether an item can be sent. If not, it is poison.
func (l *Loop) render(now time.Time, it *Item, r *record.Record) bool {
	if r.Fault != "" {
		it.MakePoison(now, batch.Malformed, r.Fault)
		it.Unreadable = true
		return false
	}
	it.id = r.ID
	payload, err := l.sink.Prepare(r)
	if err != nil {
		it.MakePoison(now, batch.Malformed, err.Error())
		return false
	}
	it.payload = payload
	l.bytes += it.size()
	if it.id != nil {
		it.row = record.NewHasher(l.Gate.Batch.Job.Input.Amount).Row(r)
	}
	return true
}

// settle sees to an item that has had an outcome. One that is to be tried again soon stays in the loop.
func (l *Loop) settle(now time.Time, it *Item) {
	if it.lent {
		it.stage, it.changed = aside, true
		return
	}
	l.count(it)
	stays := it.State == batch.Retrying && it.payload != nil && !it.AwaitsCheck() && l.Gate.Closed() == "" &&
		it.Due.Sub(now) <= gate.LongWait && it.Due.Before(l.Gate.Until()) && it.party.whole()
	switch {
	case it.Window == nil:
		l.save(now, it, stays)
	case stays:
		l.rest(it)
	default:
		l.release(it)
		l.await(it)
		it.Window.Finished(it)
	}
}

// count tells the gate what an item has become, for the budgets' sake.
func (l *Loop) count(it *Item) {
	var retrying, poison int64
	switch waits := it.State == batch.Retrying; {
	case waits && !it.waits:
		retrying = 1
	case !waits && it.waits:
		retrying = -1
	}
	if it.State == batch.Poison {
		poison = 1
	}
	it.waits = it.State == batch.Retrying
	l.Gate.Count(retrying, poison)
}

func (l *Loop) rest(it *Item) {
	it.stage, it.Kept = queued, nil // the next attempt brings the reply that counts
	i, _ := slices.BinarySearchFunc(l.resting, it, func(a, b *Item) int {
		if a.Due.After(b.Due) {
			return 1
		}
		return -1
	})
	l.resting = slices.Insert(l.resting, i, it)
}

func (l *Loop) release(it *Item) {
	l.bytes -= it.size()
	it.party.breakUp()
	it.stage = finished
	it.payload, it.id, it.asked = nil, nil, nil
}

// evict lets go of all that is not under way, once the gate has closed.
func (l *Loop) evict(now time.Time) {
	l.dismiss(now)
	for _, it := range l.unclaimed {
		it.stage = queued
	}
	waiting := slices.Concat(l.again, l.resting, l.fresh)
	l.fresh, l.again, l.resting, l.unclaimed = nil, nil, nil, nil
	for _, it := range waiting {
		switch {
		case it.stage == claiming:
			l.fresh = append(l.fresh, it)
		case it.stage != queued:
		case it.Window == nil && !it.held && it.Scheduled():
			l.release(it)
			l.enqueue(now, it)
		case it.Window == nil || !it.Since.IsZero() || it.State == batch.Poison:
			l.settle(now, it)
		default:
			it.party.breakUp()
			it.stage = unsent
		}
	}
}

// Lingering is when the oldest item that the loop still has in hand had its first call, or zero.
func (l *Loop) Lingering() (since time.Time) {
	for _, c := range l.flying {
		since = drive.Earliest(since, c.items[0].Since)
	}
	for _, it := range l.resting {
		since = drive.Earliest(since, it.Since)
	}
	return since
}

// Held counts the items that the loop has under leases of their own.
func (l *Loop) Held() int { return l.held }

// Pace is about how many items have left the front of the loop in the last second.
func (l *Loop) Pace() int { return l.pace.recent() }

// pace counts in half seconds.
type pace struct {
	began      time.Time
	this, last int
}

func (p *pace) add(now time.Time, n int) {
	if age := now.Sub(p.began); age >= time.Second/2 {
		p.began, p.this, p.last = now, 0, int(float64(p.this)/age.Seconds()/2)
	}
	p.this += n
}

func (p *pace) recent() int { return 2 * max(p.this, p.last) }
