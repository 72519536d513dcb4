package capacity

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/rules/retry"
)

const (
	// BreakerFailures is how many items must fail in a row. Fewer cannot be told
	// from a few bad items, which must run out of attempts and become poison.
	BreakerFailures = 5
	// repeatFailures is how many must, if each has also failed while the sink took others.
	repeatFailures = 20
	// A new item that succeeds this soon after a run of failures shows that there was no outage.
	disproof = 5 * time.Second
	// The least and the most time for which a sink is trusted.
	leastTrust, mostTrust = 500 * time.Millisecond, 8 * time.Second
	// internalError is the status with which a sink that is up fails on one item.
	internalError = 500
)

// LongOutage is when functions stop waiting for the sink, and each invocation becomes one probe.
const LongOutage = 30 * time.Second

// Breaker tells an outage from bad items. Each worker keeps its own, and Merge
// combines them in any order and any number of times.
//
// A failure counts until a call that began or ended after it is answered. So neither calls
// that hang, and end last, nor failures that come back faster than successes look like a run.
type Breaker struct {
	// Healthy is when the latest call that got an answer began, and Answered when the latest answer came.
	Healthy  time.Time `json:"healthy,omitzero"`
	Answered time.Time `json:"answered,omitzero"`
	// Failures are the latest failures since then, one for each item.
	Failures []Failure `json:"failures,omitempty"`
	// Opened is when the breaker opened; zero if it is closed.
	Opened time.Time `json:"opened,omitzero"`
	// WorkerProbe and RetryProbe are when a new item, and one that has been tried, last probed the sink.
	// Either kind alone could be all bad items.
	WorkerProbe time.Time `json:"worker_probe,omitzero"`
	RetryProbe  time.Time `json:"retry_probe,omitzero"`
	// Cleared is set when the sink is found to be well while items keep failing. Those that fail before it are bad items.
	Cleared time.Time `json:"cleared,omitzero"`
	// Trusted is until when first failures do not count, since the last run of them was over at once. TrustedFor
	// doubles each time, so that a stretch of bad items is crossed at full speed and needs few good ones to show it up.
	Trusted    time.Time     `json:"trusted,omitzero"`
	TrustedFor time.Duration `json:"trusted_for,omitempty"`
	// Grave is when the latest call began whose failure points to the sink more than to the item.
	Grave time.Time `json:"grave,omitzero"`
	// Error names the latest failure in Sluice's own words, which hold nothing of a record or a reply.
	Error string `json:"error,omitempty"`
}

// Failure is a call that counts towards opening the breaker.
type Failure struct {
	Began time.Time `json:"began"`
	Ended time.Time `json:"ended,omitzero"`
	Item  int64     `json:"item"`
	// Unreachable opens the breaker at once.
	Unreachable bool `json:"unreachable,omitempty"`
	// Since is when the item first failed, if that was at an earlier call.
	Since time.Time `json:"since,omitzero"`
	// Repeat is set once it is known that the sink has answered others since then.
	Repeat bool `json:"repeat,omitempty"`
	// Costly is set if the failure left the item for a person to look up.
	Costly bool `json:"costly,omitempty"`
}

// Open reports whether the sink is taken to be down.
func (b *Breaker) Open() bool { return !b.Opened.IsZero() }

// Doubtful reports whether enough items have failed in a row to be worth a new item's call.
func (b *Breaker) Doubtful() bool { return b.Open() || len(b.Failures) >= BreakerFailures }

// Down is how long the breaker has been open.
func (b *Breaker) Down(now time.Time) time.Duration {
	if !b.Open() {
		return 0
	}
	return now.Sub(b.Opened)
}

func (b *Breaker) probed(tried bool) *time.Time {
	if tried {
		return &b.RetryProbe
	}
	return &b.WorkerProbe
}

// NextProbe is when a doubtful breaker lets a new item, or one that has been tried, make a call. Probes grow
// rarer as the outage goes on, so a short one ends promptly and a long one is cheap. Where each
// failure leaves an item in doubt, they wait as long as the outage has lasted.
func (b *Breaker) NextProbe(tried bool) time.Time {
	last := *b.probed(tried)
	if b.Failures[len(b.Failures)-1].Costly {
		last = later(b.Opened, later(b.WorkerProbe, b.RetryProbe))
		return last.Add(min(max(b.Down(last), time.Second), time.Minute))
	}
	if last.Before(b.Opened) {
		return b.Opened
	}
	return last.Add(min(max(b.Down(last)/20, 250*time.Millisecond), 10*time.Second))
}

// Probe takes the turn to make one call, if it has come. A breaker that is not doubtful always gives it.
func (b *Breaker) Probe(now time.Time, tried bool) bool {
	if !b.Doubtful() {
		return true
	}
	if now.Before(b.NextProbe(tried)) {
		return false
	}
	*b.probed(tried) = now
	return true
}

// Outlasted reports whether a probe has failed that long after the breaker opened.
func (b *Breaker) Outlasted(d time.Duration) bool {
	return b.Open() && b.Down(b.Failures[len(b.Failures)-1].Began) >= d
}

// Mild reports whether all that has failed since the last answer is items that get a 500 as they did while the sink was well.
func (b *Breaker) Mild() bool {
	return b.Grave.Before(b.Healthy) && !slices.ContainsFunc(b.Failures, func(f Failure) bool { return !f.Repeat })
}

// KnownBad reports whether another failure of an item would say nothing about the sink.
func (b *Breaker) KnownBad(h retry.History) bool {
	return h.RanOut || !h.FailedSince.IsZero() && h.FailedSince.Before(b.Cleared)
}

// Trusts reports whether a first failure at that time would be put down to the item.
func (b *Breaker) Trusts(at time.Time) bool { return at.Before(b.Trusted) }

// Observe books an attempt at an item, whose history does not hold it yet. A bad item's
// failure opens no breaker, but one that is open may have no other probe to go by.
func (b *Breaker) Observe(now time.Time, item int64, h retry.History, a retry.Attempt, costly bool) {
	switch {
	case a.Answered():
		news := Breaker{Healthy: a.Start, Answered: a.End}
		if h.FailedSince.IsZero() && b.repeats(a.Start) >= BreakerFailures && b.Down(now) < disproof {
			b.trust(now, now.Add(-b.Down(now)))
			news.Cleared = b.Trusted
		}
		b.Merge(now, news)
	case a.Class != retry.Transient:
	case a.Unreachable || costly || b.Open() && b.KnownBad(h), !b.KnownBad(h) && (!h.FailedSince.IsZero() || !b.Trusts(a.Start)):
		f := Failure{Began: a.Start, Ended: a.End, Item: item, Unreachable: a.Unreachable, Since: h.FailedSince, Costly: costly}
		f.Repeat = b.answeredSince(f)
		news := Breaker{Failures: []Failure{f}, Error: a.Detail}
		if !f.Repeat || a.Status != internalError {
			news.Grave = a.Start
		}
		b.Merge(now, news)
	}
}

func (b *Breaker) answeredSince(f Failure) bool {
	return !f.Unreachable && !f.Since.IsZero() && f.Since.Before(b.Answered)
}

// repeats counts the failures, before a time, of items that had failed earlier.
func (b *Breaker) repeats(before time.Time) (n int) {
	for _, f := range b.Failures {
		if f.Repeat && !f.Ended.After(before) {
			n++
		}
	}
	return n
}

// Merge adds what another breaker knows.
func (b *Breaker) Merge(now time.Time, other Breaker) {
	b.Healthy, b.Answered = later(b.Healthy, other.Healthy), later(b.Answered, other.Answered)
	b.Cleared, b.Grave = later(b.Cleared, other.Cleared), later(b.Grave, other.Grave)
	if other.Trusted.After(b.Trusted) {
		b.Trusted, b.TrustedFor = other.Trusted, other.TrustedFor
	}
	b.WorkerProbe, b.RetryProbe = later(b.WorkerProbe, other.WorkerProbe), later(b.RetryProbe, other.RetryProbe)
	if len(b.Failures)+len(other.Failures) == 0 {
		return
	}
	if other.Error != "" && other.lastFailure().After(b.lastFailure()) {
		b.Error = other.Error
	}
	// Where trust has only just run out, most probes are bad items, and a good one takes longer to come by.
	brief := b.Open() && !b.Failures[len(b.Failures)-1].Unreachable && slices.ContainsFunc(b.Failures, b.excused) &&
		(b.Down(now) < time.Second || b.Down(now) < disproof && b.Opened.Sub(b.Trusted) < time.Second)
	all := slices.Concat(b.Failures, other.Failures)
	// A worker hears late of the answers that others got. But a slow call's answer changes no costly failure.
	for i, f := range all {
		all[i].Repeat = f.Repeat || !f.Costly && b.answeredSince(f)
	}
	all = slices.DeleteFunc(all, b.excused)
	slices.SortFunc(all, func(x, y Failure) int { return cmp.Or(cmp.Compare(x.Item, y.Item), y.order(x)) })
	all = slices.CompactFunc(all, func(x, y Failure) bool { return x.Item == y.Item })
	slices.SortFunc(all, Failure.order)
	b.Failures = all[max(0, len(all)-repeatFailures):]

	mine := b.Opened
	b.Opened = time.Time{}
	if !b.trips() {
		if brief && !b.Trusts(now) {
			b.trust(now, mine)
		}
		return
	}
	b.Opened = now
	for _, t := range []time.Time{mine, other.Opened} {
		if t.After(b.Healthy) && t.Before(b.Opened) {
			b.Opened = t
		}
	}
}

func (b *Breaker) lastFailure() time.Time {
	if len(b.Failures) == 0 {
		return time.Time{}
	}
	return b.Failures[len(b.Failures)-1].Began
}

// trust follows a doubt that began at that time.
func (b *Breaker) trust(now, doubted time.Time) {
	if doubted.Sub(b.Trusted) > 2*time.Second {
		b.TrustedFor = 0
	}
	b.TrustedFor = min(max(2*b.TrustedFor, leastTrust), mostTrust)
	b.Trusted = now.Add(b.TrustedFor)
}

func (f Failure) order(g Failure) int {
	return cmp.Or(cmp.Compare(f.Began.UnixNano(), g.Began.UnixNano()), cmp.Compare(f.Item, g.Item))
}

// excused reports whether a failure no longer counts. A slow call's late answer excuses no costly one.
func (b *Breaker) excused(f Failure) bool {
	return f.Began.Before(b.Healthy) || !f.Costly && f.Ended.Before(b.Answered) || f.Repeat && f.Began.Before(b.Cleared)
}

func (b *Breaker) trips() bool {
	return len(b.Failures) >= repeatFailures || slices.ContainsFunc(b.Failures, func(f Failure) bool {
		return f.Unreachable || !f.Repeat && len(b.Failures) >= BreakerFailures
	})
}

// Tells reports whether b, which has merged stored, holds news that others need.
func (b *Breaker) Tells(stored Breaker) bool {
	return b.Cleared.After(stored.Cleared) || b.Trusted.After(stored.Trusted) ||
		!slices.EqualFunc(b.Failures, stored.Failures, func(x, y Failure) bool { return x.order(y) == 0 && x.Repeat == y.Repeat })
}
