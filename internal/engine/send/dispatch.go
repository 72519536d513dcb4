package send

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/engine/drive"
	"github.com/sluice/sluice/internal/engine/gate"
	"github.com/sluice/sluice/internal/ledger"
	"github.com/sluice/sluice/internal/rules/capacity"
	"github.com/sluice/sluice/internal/rules/job"
	"github.com/sluice/sluice/internal/rules/retry"
)

const (
	// witnesses is how many calls' worth of new items are kept back while others keep failing. With
	// none left, nothing could tell an outage from bad items.
	witnesses = 3
	// spreadProbes is how many of an outage's first probes are taken from further on in the input.
	spreadProbes = 3
)

// Witnesses is how many new items the loop may keep back at its source's end.
func (l *Loop) Witnesses() int { return witnesses * l.perCall }

// dispatch starts all the calls that may start, and says when another may. Retries go first.
func (l *Loop) dispatch(now time.Time) (wake time.Time) {
	for len(l.resting) > 0 && !l.resting[0].Due.After(now) {
		l.again, l.resting = append(l.again, l.resting[0]), l.resting[1:]
	}
	if !l.Gate.Breaker().Open() {
		l.spread = 0
	}
	for moved := true; moved && l.Gate.Closed() == ""; {
		l.source.Feed(now)
		l.gather()
		l.claim()
		l.plan(now)
		moved, wake = l.next(now, &l.again, 0)
		if !moved {
			var again time.Time
			moved, again = l.nextFresh(now)
			wake = drive.Earliest(wake, again)
		}
	}
	if len(l.resting) > 0 {
		wake = drive.Earliest(wake, l.resting[0].Due)
	}
	return wake
}

func (l *Loop) nextFresh(now time.Time) (moved bool, again time.Time) {
	if len(l.fresh) == 0 {
		return false, time.Time{}
	}
	switch head := l.fresh[0]; {
	case head.stage == claiming:
		return false, time.Time{}
	case head.Due.After(now):
		l.fresh = l.fresh[1:]
		l.rest(head)
		return true, time.Time{}
	case head.Window == nil:
	case l.Gate.Full():
		if len(l.again)+len(l.resting)+len(l.appeals)+l.held+l.Gate.Busy() == 0 {
			l.Gate.Close(gate.Backpressure)
		}
		return false, time.Time{}
	case l.keepsWitnesses(now):
		if l.kept == nil && !slices.ContainsFunc(l.fresh, func(it *Item) bool { return !l.sendable(now, it) }) {
			// Or a file in which every tenth row is bad could end each worker's part with one.
			i := int(drive.Random(l.env) * float64(len(l.fresh)))
			l.fresh = slices.Concat(l.fresh[i:], l.fresh[:i])
			l.kept = slices.Clone(l.fresh)
		}
		return false, time.Time{}
	}
	from := 0
	if l.spreads() {
		// The last item at hand, and then any.
		end := slices.IndexFunc(l.fresh, func(it *Item) bool { return !l.sendable(now, it) })
		if end < 0 {
			end = len(l.fresh)
		}
		from = max(0, end-l.perCall)
		if l.spread > 0 {
			from = int(drive.Random(l.env) * float64(from))
		}
	}
	return l.next(now, &l.fresh, from)
}

// spreads reports whether the next probe should come from further on. Under at-most-once too little is reserved for that.
func (l *Loop) spreads() bool {
	b := l.Gate.Breaker()
	return b.Open() && l.spread < spreadProbes && l.Gate.Batch.Job.Delivery != job.AtMostOnce && !b.Failures[len(b.Failures)-1].Unreachable
}

func (l *Loop) keepsWitnesses(now time.Time) bool {
	breaker := l.Gate.Breaker()
	if len(l.fresh) > l.Witnesses() || l.source.Left() > 0 || !l.retriesFail || l.failing >= capacity.BreakerFailures ||
		breaker.Doubtful() {
		return false
	}
	if now.Before(breaker.Trusted.Add(time.Second)) {
		return true // some worker is crossing a stretch of bad items
	}
	suspects := 0
	count := func(items []*Item) {
		for _, it := range items {
			if it.Tries.Attempts > 0 && !breaker.KnownBad(it.Tries) {
				suspects++
			}
		}
	}
	count(l.again)
	count(l.resting)
	for _, c := range l.flying {
		// They go a call at a time, unless one is slow, or all the workers could end on a bad one together.
		if it := c.items[0]; it.Tries.Attempts == 0 && now.Sub(it.Since) < time.Second && slices.Contains(l.kept, it) {
			return true
		}
		count(c.items)
	}
	return suspects*l.Workers >= capacity.BreakerFailures
}

func (l *Loop) sendable(now time.Time, it *Item) bool {
	return it.stage == queued && !it.Due.After(now) && (it.Window == nil || now.Before(it.Window.Leased(it)))
}

// next makes one call of the items at a place in a list, or else says when to try again. It reports whether it took any out.
func (l *Loop) next(now time.Time, list *[]*Item, from int) (moved bool, again time.Time) {
	items := (*list)[from:]
	if l.bulk && len(items) > 0 && items[0].asked == nil {
		return l.nextParty(now, list, from)
	}
	n, bytes := 0, 0
	for ; n < min(len(items), l.perCall) && l.sendable(now, items[n]); n++ {
		it := items[n]
		if it.asked != nil {
			if n > 0 {
				break
			}
			ticket, ok, again := l.Gate.TakeCheck(now)
			if ok {
				*list = slices.Delete(*list, from, from+1)
				l.check(ticket, it)
			}
			return ok, again
		}
		if d := l.Gate.Batch.MayRepeat(now, l.policy, &it.Item); d.Step == retry.InDoubt {
			*list = slices.Delete(*list, from+n, from+n+1)
			l.doubt(now, it, d)
			return true, time.Time{}
		}
		bytes += it.payload.Size()
		// A call has one fence, so its items are all of one partition, or all have records.
		if n > 0 && (it.Window != items[0].Window || !l.sink.Fits(n+1, bytes) || it.Window == nil && n == ledger.MaxWrites) {
			break
		}
	}
	// A call waits to be filled while more items are on their way to it.
	if n == 0 || n < min(len(items), l.perCall) && items[n].stage == claiming {
		return false, time.Time{}
	}
	ticket, ok, again := l.Gate.Take(now, items[0].tried())
	if !ok {
		return false, again
	}
	chosen := slices.Clone(items[:n])
	if list == &l.fresh {
		l.pace.add(now, n)
		if l.Gate.Breaker().Open() {
			l.spread++
		}
	}
	if from == 0 {
		clear(items[:n])
		*list = items[n:]
	} else {
		*list = slices.Delete(*list, from, from+n)
	}
	l.call(now, ticket, chosen)
	return true, time.Time{}
}
