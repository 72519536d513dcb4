package capacity

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/rules/retry"
)

func at(ms int) time.Time { return noon.Add(time.Duration(ms) * time.Millisecond) }

// fail books calls that each took a millisecond. Unless first, the items have failed before, while the sink was well.
func (b *Breaker) fail(first bool, began ...int) {
	var h retry.History
	if !first {
		h.FailedSince = at(-20)
		b.Merge(at(0), Breaker{Healthy: at(-10), Answered: at(-10)})
	}
	for _, ms := range began {
		b.Observe(at(100), int64(ms), h, retry.Attempt{Outcome: retry.Outcome{Class: retry.Transient}, Start: at(ms), End: at(ms + 1)},
			false)
	}
}

func (b *Breaker) answer(class retry.Class, began, ended int) {
	b.Observe(at(100), int64(began), retry.History{},
		retry.Attempt{Outcome: retry.Outcome{Class: class}, Start: at(began), End: at(ended)}, false)
}

func upTo(n int) (all []int) {
	for i := range n {
		all = append(all, i+1)
	}
	return all
}

func TestWhatOpensTheBreaker(t *testing.T) {
	for name, c := range map[string]struct {
		do   func(*Breaker)
		open bool
	}{
		"five first attempts":           {func(b *Breaker) { b.fail(true, 1, 2, 3, 4, 5) }, true},
		"four":                          {func(b *Breaker) { b.fail(true, 1, 2, 3, 4) }, false},
		"one item five times":           {func(b *Breaker) { b.fail(true, 1, 1, 1, 1, 1) }, false},
		"a few that have failed before": {func(b *Breaker) { b.fail(false, upTo(19)...) }, false},
		"many":                          {func(b *Breaker) { b.fail(false, upTo(20)...) }, true},
		"a few, and a new one":          {func(b *Breaker) { b.fail(false, 1, 2, 3, 4); b.fail(true, 5) }, true},
		"many, though a new one got through": {func(b *Breaker) {
			b.fail(false, 1, 2, 3, 4, 5)
			b.answer(retry.Success, 6, 6)
			b.fail(false, upTo(40)...)
		}, false},
		"a refusal among them": {func(b *Breaker) {
			b.fail(true, 1, 2)
			b.answer(retry.Permanent, 3, 4)
			b.fail(true, 4, 5,
				6)
		}, false},
		"calls that hung and ended last":     {func(b *Breaker) { b.answer(retry.Success, 9, 9); b.fail(true, 1, 2, 3, 4, 5) }, false},
		"failures faster than the successes": {func(b *Breaker) { b.fail(true, 2, 3, 4, 5, 6); b.answer(retry.Success, 1, 50) }, false},
		"a probe that succeeds":              {func(b *Breaker) { b.fail(true, 1, 2, 3, 4, 5); b.answer(retry.Success, 6, 7) }, false},
		"no connection": {func(b *Breaker) {
			b.Observe(at(1), 1, retry.History{RanOut: true},
				retry.Attempt{Outcome: retry.Outcome{Class: retry.Transient, Unreachable: true}}, false)
		}, true},
	} {
		var b Breaker
		if c.do(&b); b.Open() != c.open {
			t.Errorf("%s: open is %v", name, b.Open())
		}
	}
}

// failedTwice returns a breaker that has opened, with no answer heard, on the second failures of five items.
func failedTwice(t *testing.T, costly bool) (b Breaker) {
	t.Helper()
	for _, ms := range upTo(BreakerFailures) {
		b.Observe(at(100), int64(ms), retry.History{FailedSince: at(-20)},
			retry.Attempt{Outcome: retry.Outcome{Class: retry.Transient}, Start: at(ms), End: at(ms + 1)}, costly)
	}
	if !b.Open() {
		t.Fatal("five items failed with no answer since, and the breaker is closed")
	}
	return b
}

func TestAnAnswerHeardLateShowsThatItemsFailedBesideIt(t *testing.T) {
	stored := failedTwice(t, false)
	worker := stored
	if worker.Merge(at(200), Breaker{Healthy: at(-11), Answered: at(-10)}); worker.Open() {
		t.Error("the breaker is open for five items that failed while the sink took others")
	}
	if !worker.Tells(stored) {
		t.Error("those who have the open breaker would not hear that it has closed")
	}
	if worker.fail(true, 300); !worker.Open() {
		t.Error("a new item's failure does not count, though nothing has been answered since the others'")
	}
}

func TestASlowCallsAnswerLeavesCostlyFailuresAnOutage(t *testing.T) {
	b := failedTwice(t, true)
	if b.answer(retry.Success, -500, 50); !b.Open() {
		t.Error("a call that began before the failures closed the breaker")
	}
}

func TestWorkersFailuresAddUpButAreCountedOnce(t *testing.T) {
	var a, b, shared Breaker
	a.fail(true, 1, 2, 3)
	b.fail(true, 4, 5)
	shared.Merge(at(200), a)
	if shared.Merge(at(200), a); shared.Open() {
		t.Fatal("three failures, merged twice, opened the breaker")
	}
	shared.Merge(at(200), b)
	if shared.Merge(at(900), a); shared.Down(at(1200)) != time.Second {
		t.Errorf("down for %v, want 1s", shared.Down(at(1200)))
	}
}
