package worker

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/engine/drive"
	"github.com/sluice/sluice/internal/engine/send"
	"github.com/sluice/sluice/internal/ledger"
	"github.com/sluice/sluice/internal/rules/batch"
	"github.com/sluice/sluice/internal/rules/job"
)

const (
	// progressEvery is how long finished items may go uncommitted, followUpEvery how long those
	// that need a message may, and doubtEvery how long those that a crash would leave in doubt.
	progressEvery = time.Second
	followUpEvery = 100 * time.Millisecond
	doubtEvery    = 50 * time.Millisecond
	// overdue is how long an unfinished item may keep those behind it from the report.
	overdue = 2 * time.Second
)

// due says when the next checkpoint is to be written, how many entries it would pass now, and whether it is the last.
func (w *window) due(now time.Time) (n int, last bool, at time.Time) {
	at = w.wrote.Add(w.job().Heartbeat())
	if w.loop.Gate.Closed() != "" {
		owed, ready := w.owed(now)
		if !now.Before(ready) {
			return owed, true, now
		}
		at = drive.Earliest(at, ready)
	}
	n, late := w.passable(now)
	switch finished := w.part.Next + int64(w.finished); {
	case w.part.Next+int64(n) == w.stop:
		return n, true, now
	case n > w.prefix, w.deferred >= ledger.MaxWrites-1, n > 0 && w.replies > maxReplies/2, w.needsRoom(n), w.planned:
		return n, false, now
	case n > 0 && w.job().Delivery == job.AtMostOnce:
		at = w.wrote.Add(doubtEvery)
	case w.deferred > 0:
		at = w.wrote.Add(followUpEvery)
	case n > 0 || finished > w.reported:
		at = drive.Earliest(at, w.wrote.Add(progressEvery))
	}
	return n, false, drive.Earliest(at, late, w.awaitedAt(now, n))
}

// owed says what the last checkpoint of a worker that is stopping must pass, and when it can. That is
// every item that has had a call, or the next holder would send it again, and all poison, or every
// holder would stop on a breach that admit cannot see. Calls in flight are waited for, unless they are slow.
func (w *window) owed(now time.Time) (n int, ready time.Time) {
	n, ready = w.prefix, now
	w.front()
	for i, it := range w.entries {
		switch {
		case it.Claiming():
			return 0, w.wrote.Add(time.Hour)
		case it.InFlight() && it.Since.Add(lingers).After(ready):
			n, ready = i+1, it.Since.Add(lingers)
		case i > w.begun && failedProbe(it):
		case !it.Since.IsZero() || it.State == batch.Poison:
			n = max(n, i+1)
		}
	}
	return n, ready
}

// failedProbe reports whether an item has had only calls that an outage failed. If it was
// taken out of turn, it is left to the next holder, or all before it would need records.
func failedProbe(it *send.Item) bool {
	return it.Finished() && it.State == batch.Retrying && it.Tries.Attempts == 0 && !it.Tries.FailedSince.IsZero() && it.Call == nil
}

// probed lists the positions after the first n entries that this holder may have had applied.
func (w *window) probed(n int) (positions []int64) {
	for _, it := range w.entries[n:] {
		if !it.Since.IsZero() && it.Tries.Doubt {
			positions = append(positions, it.Ordinal-w.part.First)
		}
	}
	return positions
}

// passable is the finished prefix, and beyond it the items that are far slower than those around
// them, which get records of their own. If that is only the prefix, it also says when it may be more.
func (w *window) passable(now time.Time) (n int, again time.Time) {
	w.front()
	if w.prefix >= w.begun {
		return w.prefix, time.Time{}
	}
	// When the calls are about to run out of items, the older half of the window makes room.
	size, pressed := w.job().Window(), 0
	switch more := w.reserved < w.stop || w.hasMore(); {
	case w.replies > maxReplies:
		pressed = w.begun
	case !more || w.unsent()+max(0, w.room())+int64(w.prefix) > int64(size/4):
	case w.reserved < w.stop:
		pressed = max(w.prefix+1, w.begun-size/2)
	default:
		pressed = w.begun
	}
	lateAt := func(i int, it *send.Item) time.Time {
		switch {
		case i >= pressed:
			return it.Since.Add(overdue)
		case it.InFlight():
			return it.Since.Add(2*w.usual + followUpEvery)
		}
		return now
	}
	n = w.prefix
	for i := n; i < w.begun; i++ {
		it := w.entries[i]
		if !it.Finished() && it.Since.IsZero() {
			if !it.Behind() || !w.loop.MayPass(now, it, i < pressed, len(w.entries)) {
				break
			}
		} else if !it.Finished() && now.Before(lateAt(i, it)) {
			if i == w.prefix {
				again = lateAt(i, it)
			}
			break
		}
		// A call is slow only if one that began after it has ended.
		if !it.InFlight() {
			n = i + 1
		}
	}
	return n, again
}

// hasMore reports whether the worker has items to send after this partition's.
func (w *window) hasMore() bool {
	return len(w.then) > 0 || w.opening || slices.Index(w.windows, w) < len(w.windows)-1
}

// needsRoom reports whether the calls will soon wait for a checkpoint that passes n entries.
func (w *window) needsRoom(n int) bool {
	j, unsent := w.job(), w.unsent()
	room := w.room() + int64(n)
	if w.reserved >= w.stop || w.front() >= w.stop {
		// What it passes makes room for the next partition.
		return w.hasMore() && n > 0 && (2*n >= j.Window() || unsent == 0 && w.room() <= 0)
	}
	if 2*n >= j.CheckpointItems {
		return true
	}
	if j.Delivery == job.AtMostOnce {
		return w.reserve(n) > w.reserved && 2*unsent <= w.reach(int64(j.Window()))
	}
	return w.reserve(n) > w.reserved && (2*room >= int64(j.Window()) || unsent == 0)
}

// reserve is the position up to which a checkpoint that passes n entries reserves.
func (w *window) reserve(n int) int64 {
	from := max(w.reserved, w.part.Next+int64(n))
	if w.loop.Gate.Closed() != "" {
		return from
	}
	room := w.room() + min(int64(n), w.reserved-w.part.Next)
	front := w.front()
	return min(w.stop, max(from, front+w.reach(from+room-front)))
}
