package worker

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/engine/drive"
	"github.com/sluice/sluice/internal/engine/gate"
	"github.com/sluice/sluice/internal/engine/lifecycle"
	"github.com/sluice/sluice/internal/engine/send"
	"github.com/sluice/sluice/internal/ledger"
	"github.com/sluice/sluice/internal/rules/batch"
	"github.com/sluice/sluice/internal/rules/capacity"
)

const (
	// lingers is how long an item may hold up a round's end, or a partition's lease.
	lingers = time.Second
	// handOverLead is about how long a new execution takes to start its workers.
	handOverLead = 500 * time.Millisecond
)

// watchRound hands the batch over when the round would otherwise hold it up: this worker
// has little left but slow items, another has gone silent and the Map would wait for it, or
// the outage is over for which it is the only one.
func (w *worker) watchRound(now time.Time) (wake time.Time) {
	g := w.loop.Gate
	if !w.watches() {
		return time.Time{}
	}
	leaving := g.Closed() != "" || w.Exhausted() && w.unsent() == 0
	if !leaving && now.Before(w.watch) {
		return time.Time{}
	}
	w.watch = now.Add(handOverLead / 4)
	var at time.Time
	if silent := g.Silent(); !silent.IsZero() {
		at = silent.Add(w.job().Lease.D() + lingers)
		if leaving {
			at = now
		}
	}
	if since := w.loop.Lingering(); !since.IsZero() {
		slow := since.Add(lingers)
		heldUp := g.Closed() != "" || leaving && w.task.More
		if end := g.Until().Add(-handOverLead); end.After(slow) && !heldUp {
			slow = end
		}
		at = drive.Earliest(at, slow)
	}
	if w.task.Probe && !g.Breaker().Open() && !leaving {
		at = now
	}
	if at.IsZero() || now.Before(at) {
		if !leaving {
			return time.Time{} // the polls come often enough
		}
		return at
	}
	w.result.HandedOver = true
	w.loop.Go(func(ctx context.Context) send.Then {
		w.handOver(ctx)
		return nil
	})
	return time.Time{}
}

func (w *worker) handOver(ctx context.Context) {
	if err := lifecycle.HandOver(ctx, w.env, w.task.Batch, w.task.Epoch); err != nil {
		w.env.Log.WarnContext(ctx, "not handed over; the monitor will see to it", "batch", w.task.Batch, "error", err)
	}
}

// seeOthersOut keeps a worker that has ended from leaving the Map to one that has just frozen. At the
// round's end it waits a moment for them all, and before that only for one that is late to renew its share.
func (w *worker) seeOthersOut(ctx context.Context) {
	g := w.loop.Gate
	for w.task.Workers > 1 && w.watches() {
		d := ledger.Downstreams(w.job())[0]
		if w.env.Ledger.Load(ctx, d) != nil {
			return
		}
		now, heard := w.env.Now(), d.Quietest(batch.Short(w.task.Batch), g.Began())
		over := !now.Before(g.Until())
		switch {
		case heard.IsZero(), !over && now.Sub(heard) < capacity.Silence/2:
			return
		case now.Sub(g.Until()) > handOverLead || now.Sub(heard) > capacity.Silence:
			w.result.HandedOver = true
			w.handOver(ctx)
		case w.env.Sleep(ctx, capacity.PollEvery/4) != nil:
			return
		}
	}
}

// watches reports whether the batch may yet need this worker to hand it over.
func (w *worker) watches() bool {
	return !w.result.HandedOver && !slices.Contains([]string{gate.Stopped, gate.Failed, gate.Outage}, w.loop.Gate.Closed())
}
