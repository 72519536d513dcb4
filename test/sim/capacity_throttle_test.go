package sim

import (
	"testing"
	"time"
)

// A limiter says whether a call that begins now is let in.
type limiter func(now, latency time.Duration) bool

func tokenBucket(rate, burst float64) limiter {
	tokens, last := burst, time.Duration(0)
	return func(now, _ time.Duration) bool {
		if tokens, last = min(burst, tokens+rate*(now-last).Seconds()), now; tokens < 1 {
			return false
		}
		tokens--
		return true
	}
}

func fixedWindow(calls int) limiter {
	used := map[time.Duration]int{}
	return func(now, _ time.Duration) bool {
		used[now/time.Second]++
		return used[now/time.Second] <= calls
	}
}

func atOnce(calls int) limiter {
	free := make([]time.Duration, calls)
	return func(now, latency time.Duration) bool {
		for i := range free {
			if free[i] <= now {
				free[i] = now + latency
				return true
			}
		}
		return false
	}
}

func throttle(hint time.Duration) Answer {
	a := Answer{Outcome: Throttle, Latency: ms}
	a.RetryAfter = hint
	return a
}

func TestAnUndeclaredLimitIsFound(t *testing.T) {
	for name, c := range map[string]struct {
		limiter func() limiter
		rate    float64
		latency time.Duration
	}{
		"deep bucket":    {func() limiter { return tokenBucket(200, 200) }, 200, 2 * ms},
		"shallow bucket": {func() limiter { return tokenBucket(200, 10) }, 200, 20 * ms},
		"slow bucket":    {func() limiter { return tokenBucket(30, 10) }, 30, 20 * ms},
		"fixed window":   {func() limiter { return fixedWindow(150) }, 150, 5 * ms},
		"ten at once":    {func() limiter { return atOnce(10) }, 200, 50 * ms},
		"four at once":   {func() limiter { return atOnce(4) }, 200, 20 * ms},
	} {
		for _, hint := range []time.Duration{0, time.Second} {
			t.Run(name+", hint "+hint.String(), func(t *testing.T) {
				t.Parallel()
				n := max(int(20*c.rate), 1500)
				w := New(t, Config{})
				admit, next := c.limiter(), varied(c.latency)
				w.Sink.Script = func(call *Call, _ *Item) Answer {
					if latency := next(); admit(call.Start, latency) {
						return Answer{Latency: latency}
					}
					return throttle(hint)
				}
				w.Submit(w.Job("retry: {attempts: 1}\nbudgets: {downstreams: [{name: api, in_flight: 40}]}"), CSV("a", n))
				allApplied(t, w, n)
				first, last := callSpan(w, nil)
				atLeast(t, "the part of the limit used", float64(n)/(last-first).Seconds()/c.rate, 0.8)
				atLeast(t, "the part of calls let in", float64(n)/float64(len(w.Sink.Calls)), 0.95)
			})
		}
	}
}

func TestAFewRefusalsWhateverTheLoadCostLittle(t *testing.T) {
	t.Parallel()
	const n = 6000
	w, calls := New(t, Config{}), 0
	w.Sink.Script = func(*Call, *Item) Answer {
		if calls++; calls%100 == 0 {
			return throttle(0)
		}
		return Answer{}
	}
	w.Submit(w.Job(shared), CSV("a", n))
	allApplied(t, w, n)
	first, last := callSpan(w, nil)
	atLeast(t, "the part of the rate used", perSecond(w, first, last, nil)/sharedAt, 0.85)
}

func TestRetryAfterIsHonoured(t *testing.T) {
	for _, hint := range []time.Duration{3 * time.Second, 10 * time.Minute} {
		t.Run(hint.String(), func(t *testing.T) {
			t.Parallel()
			const n, from = 3000, 2 * time.Second
			w, again := New(t, Config{}), map[string]time.Duration{}
			w.Sink.Script = func(c *Call, it *Item) Answer {
				if c.Start < again[it.Key] {
					w.Fail("%s came back %v before its hint", it.Name, again[it.Key]-c.Start)
				}
				if c.Start >= from && c.Start < from+hint {
					again[it.Key] = c.Start + hint
					return throttle(hint)
				}
				return Answer{}
			}
			ref := w.Submit(w.Job("retry: {attempts: 1}\n"+shared), CSV("a", n))
			allApplied(t, w, n)
			if refused := len(w.Sink.Calls) - n; refused > 40 {
				t.Errorf("%d calls were refused, which is more than were in flight", refused)
			}
			if rate := perSecond(w, from+time.Second, from+hint, nil); rate > 0 {
				t.Errorf("%.2f calls a second went on during the wait", rate)
			}
			if billed := w.Report(ref).Usage.LambdaGBSeconds; billed > 150 {
				t.Errorf("%.0f GB-seconds were billed", billed)
			}
		})
	}
}

func TestEndlessThrottlingPausesAndPoisonsNothing(t *testing.T) {
	t.Parallel()
	w, refusing := New(t, Config{}), true
	w.Sink.Script = func(*Call, *Item) Answer {
		if refusing {
			return throttle(0)
		}
		return Answer{}
	}
	ref := w.Submit(w.Job("retry: {max_elapsed: 2m, max_outage: 2m}"), CSV("a", 3000))
	w.Settle(6 * time.Hour)
	if r := w.Report(ref); r.Cause != "throttled" || r.Items.Poison > 0 || r.Items.Retrying > 300 {
		t.Fatalf("after %v the batch is %s (%s): %+v", w.Now(), r.Status, r.Cause, r.Items)
	}
	t.Logf("paused after %v and %d calls", w.Now(), len(w.Sink.Calls))
	refusing = false
	w.Resume(ref, nil)
	allApplied(t, w, 3000)
}
