package capacity

import (
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/rules/job"
)

// Ask is a holder's side of a renewal.
type Ask struct {
	Holder, Batch string
	Job           *job.Job
	Retry         bool
	WantSlots     int
	WantRate      float64
	// KeepSlots and KeepRate are the most that the holder may be using until it
	// hears back. Its share is never recorded as less, so a share shrinks in two
	// steps: the holder is told, and the record follows once it has complied.
	KeepSlots int
	KeepRate  float64
	// Begun is set once it has made a call, and so has had its head start.
	Begun bool
	// Calls is how much more quota it wants. Unmetered counts calls made with none in force.
	Calls, Unmetered int64
	// Busy and InHand are as in Share.
	Busy     int
	InHand   int64
	Feedback Feedback
	// written is set once some of the downstreams have taken the Ask, so that the rest must.
	written bool
}

// After is the Ask for the downstreams that are left, once the others have given g.
func (a Ask) After(g Grant) Ask {
	a.Calls, a.written = g.Calls, true
	return a
}

func (a Ask) limits(d *Downstream) Limits {
	own := a.Job.Budgets.Downstreams
	return LimitsOf(own[slices.IndexFunc(own, func(o job.Downstream) bool { return o.Name == d.Name })])
}

// Grant is the answer to an Ask.
type Grant struct {
	// Slots and Rate may be used until Expires.
	Slots   int
	Rate    float64
	Expires time.Time
	// Excess is set if the records hold more than that for the holder.
	Excess bool
	// Short is set if that is less than its fair part, which others have yet to free.
	Short bool
	// Credit is a head start on the first call.
	Credit float64
	// Calls of quota may be made until CallsUntil, which is zero if no quota is in force.
	Calls      int64
	CallsUntil time.Time
	HoldUntil  time.Time
	// Holders counts the shares with calls to make, this one among them.
	Holders int
	// Noisy is set if the sink refuses some calls whatever the load.
	Noisy bool
	// Saturation is the fraction of the tightest declared limit, on rate or on calls in flight, that is in use.
	Saturation float64
	// Changed is set if the records must be written for the grant to stand.
	// Otherwise they are as good as they were, and the Ask's counts were not taken.
	Changed bool
}

// Within lowers g to what other downstreams have given.
func (g Grant) Within(other Grant) Grant {
	g.Excess = g.Excess || other.Excess || g.Slots != other.Slots || g.Rate != other.Rate
	g.Short, g.Noisy = g.Short || other.Short, g.Noisy || other.Noisy
	g.Slots, g.Rate, g.Credit = min(g.Slots, other.Slots), min(g.Rate, other.Rate), min(g.Credit, other.Credit)
	g.Saturation, g.HoldUntil = max(g.Saturation, other.Saturation), later(g.HoldUntil, other.HoldUntil)
	g.Holders = max(g.Holders, other.Holders)
	if other.Expires.Before(g.Expires) {
		g.Expires = other.Expires
	}
	switch {
	case g.CallsUntil.IsZero():
		g.Calls, g.CallsUntil = other.Calls, other.CallsUntil
	case !other.CallsUntil.IsZero() && other.CallsUntil.Before(g.CallsUntil):
		g.CallsUntil = other.CallsUntil
	}
	return g
}

// Renew gives a holder the same share of each of some of its job's downstreams. Each record
// keeps its own limits, so they are written one by one, and the holder uses the least that it is given.
func Renew(now time.Time, records []*Downstream, a Ask) Grant {
	before, parts := make([]Share, len(records)), make([]part, len(records))
	heldUntil := records[0].Adaptive.HoldUntil
	g := Grant{Slots: math.MaxInt, Rate: Unpaced, Expires: now.Add(ShareTTL), Calls: a.Calls, Credit: 1}
	for i, d := range records {
		before[i] = d.enter(now, a)
		parts[i] = d.offer(now, a, &g)
		g.Holders = max(g.Holders, d.holders(a.Holder))
	}
	// All or none: a share of one downstream is of no use without the others.
	if g.Slots == 0 || g.Rate == 0 {
		g.Slots, g.Rate = 0, 0
	}
	if g.Slots == 0 || g.CallsUntil.IsZero() {
		g.Calls = 0
	}
	if g.Slots == 0 || a.KeepRate > 0 || a.Begun {
		g.Credit = 0
	}
	slots, rate := max(g.Slots, a.KeepSlots), max(g.Rate, a.KeepRate)
	g.Excess = slots > g.Slots || rate > g.Rate*1.01
	g.Short = !slices.ContainsFunc(parts, func(p part) bool { return p.slots <= g.Slots }) ||
		!slices.ContainsFunc(parts, func(p part) bool { return p.rate <= g.Rate*1.05 })
	g.Changed = a.written || g.Calls > 0 || a.Feedback.Refused > 0 || a.Feedback.HoldUntil.After(heldUntil)
	for i, d := range records {
		s := &d.Shares[d.find(a.Holder)]
		s.Slots, s.Held, s.Expires = slots, rate, g.Expires.UnixMilli()
		// What another downstream keeps the holder from using here is left to others.
		for k, p := range parts {
			if k != i && p.slots < parts[i].slots {
				s.WantSlots = min(s.WantSlots, p.slots)
			}
			if k != i && p.rate < parts[i].rate && (s.WantRate == 0 || p.rate < s.WantRate) {
				s.WantRate = round(p.rate)
			}
		}
		d.Credit -= g.Credit
		d.charge(g.Calls + a.Unmetered)
		s.InHand += g.Calls
		if n := d.need(a.Batch); n != nil && g.Calls > 0 {
			n.took(d.supply(now, s.Limits).window, g.Calls)
		}
		g.Changed = g.Changed || s.worthWriting(before[i], len(d.Shares))
	}
	if !g.Changed {
		g.Calls, g.Credit = 0, 0
		for _, old := range before {
			g.Slots, g.Rate = min(g.Slots, old.Slots), min(g.Rate, old.Held)
			g.Expires = now.Add(min(g.Expires.Sub(now), time.UnixMilli(old.Expires).Sub(now)))
		}
	}
	return g
}

// manyHolders is how many make a record dear to write: its size and the writes that it gets both grow with them.
const manyHolders = 20

// Stagger is the time over which writers spread their next try after a conflict. A write that
// fails is billed too, so many that try at once use up the key's throughput, and all are throttled.
func (d *Downstream) Stagger() time.Duration {
	if len(d.Shares) < manyHolders {
		return 0
	}
	return time.Duration(len(d.Shares)) * 10 * time.Millisecond
}

// worthWriting reports whether a share differs enough from the one on record. Among many holders a small change waits for the renewal.
func (s *Share) worthWriting(old Share, holders int) bool {
	change := math.Abs(s.Held-old.Held) / max(s.Held, old.Held, 1e-9)
	switch {
	case s.Expires-old.Expires >= RenewEvery.Milliseconds():
		return true
	case holders >= manyHolders:
		return change > 0.5
	}
	return s.Slots != old.Slots || change > 0.01
}

// enter puts the holder's wishes and feedback into the record, and returns its share as it was.
func (d *Downstream) enter(now time.Time, a Ask) Share {
	own := a.limits(d)
	d.sweep(now, own)
	i := d.find(a.Holder)
	if i < 0 {
		i, d.Shares = len(d.Shares), append(d.Shares, Share{Holder: a.Holder})
	}
	s := &d.Shares[i]
	old := *s
	s.Batch, s.Weight, s.Retry, s.Limits = a.Batch, a.Job.Share, a.Retry, own
	s.WantSlots, s.WantRate, s.Drain = a.WantSlots, round(a.WantRate), a.Job.Sink.Timeout().Milliseconds()
	s.Busy, s.InHand = a.Busy, a.InHand
	d.Use.add(now, a.Feedback.Made, d.limits(own))
	if n := d.need(a.Batch); n != nil {
		n.count(now, a.Feedback, d.limits(own))
	}

	fraction := 1.0
	if held := d.heldRate(""); held > 0 && old.Held > 0 {
		fraction = old.Held / held
	}
	d.Adaptive.learn(now, a.Feedback, fraction, d.limits(own))
	return old
}

// part is a holder's fair part of one downstream.
type part struct {
	slots int
	rate  float64
}

// offer lowers g to what this downstream can give: the holder's fair part, as
// far as others have left it free.
func (d *Downstream) offer(now time.Time, a Ask, g *Grant) part {
	me := d.find(a.Holder)
	own := d.Shares[me].Limits
	l := d.limits(own)
	maxSlots, maxRate := d.Adaptive.Slots(now, l), d.rate(now, l)

	othersSlots, takers := 0, int64(0)
	for i, s := range d.Shares {
		if i != me {
			othersSlots += s.Slots
		}
		if s.WantSlots > 0 {
			takers++
		}
	}
	// The slots of a holder that is dead, or only waits for its last calls, cannot be had yet.
	usable := maxSlots
	for i, s := range d.Shares {
		if i != me && s.WantSlots == 0 {
			usable -= s.Slots
		}
	}
	if d.Paused != nil {
		usable = 0
	}
	s := d.supply(now, own)
	demands := d.demands(now, s)
	gs := groups(d.Shares, demands)
	fair, lent := fairSlots(now, d.Shares, gs, me, max(0, usable))
	mine := part{int(fair[me]), maxRate}
	// After the limit is lowered, each holder comes down to its fair part and no further.
	slots := min(mine.slots, max(maxSlots-othersSlots, min(d.Shares[me].Slots, a.KeepSlots)))
	rate := maxRate
	if maxRate < Unpaced {
		rates, lentRate := fairRates(d.Shares, gs, fair, maxRate, maxSlots < l.InFlight)
		mine.rate, lent = rates[me], lent || lentRate
		rate = min(mine.rate, max(maxRate-d.heldRate(a.Holder), min(d.Shares[me].Held, a.KeepRate)))
	}
	if lent {
		d.Lent = now.UnixMilli()
	}
	g.Slots, g.Rate = min(g.Slots, slots), min(g.Rate, round(rate))
	g.Saturation = max(g.Saturation, d.saturation(now, l))
	g.Credit = min(g.Credit, d.Credit)
	g.HoldUntil = later(g.HoldUntil, d.Adaptive.HoldUntil)
	g.Noisy = g.Noisy || d.Adaptive.Noise.found(now)

	if left, until := d.quotaLeft(now, own); !until.IsZero() {
		takers, left = max(takers, 1), max(0, min(left, s.left-s.withheld(demands, a.Batch)))
		g.Calls = min(g.Calls, (left+takers-1)/takers)
		if g.CallsUntil.IsZero() || until.Before(g.CallsUntil) {
			g.CallsUntil = until
		}
	}
	return mine
}

// Leftover is what a holder gives back.
type Leftover struct {
	Credit float64
	// Calls of quota, handed out no earlier than Granted, were not made.
	Calls   int64
	Granted time.Time
}

// Release ends a holder's share of a downstream. It has no call in flight.
func Release(now time.Time, d *Downstream, a Ask, left Leftover) {
	old := d.enter(now, a)
	// A release that is repeated must not give the same things back again.
	if old.Expires != 0 {
		d.Credit = round(min(1, d.Credit+left.Credit))
		d.refund(left.Calls, left.Granted)
		d.charge(a.Unmetered)
	}
	me := d.find(a.Holder)
	d.Shares = slices.Delete(d.Shares, me, me+1)
}
