package sim

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/internal/engine/view"
	"github.com/sluice/sluice/internal/rules/batch"
)

// These worlds have AWS's timings, DynamoDB's contention and the template's defaults.
func onAWS(t *testing.T) *World { return onAWSAt(t, 0) }

func onAWSAt(t *testing.T, seed uint64) *World {
	return New(t, Config{Seed: seed, Timings: true, Contention: true, Skew: 10 * ms})
}

func limits(text string) string { return "budgets: {downstreams: [{name: api, " + text + "}]}\n" }

func atMost(t *testing.T, what string, got, want float64) {
	t.Helper()
	if t.Logf("%s: %.3f", what, got); got > want {
		t.Errorf("%s is %.3f, want at most %.3f", what, got, want)
	}
}

// firstTries is the rate at which items had their first call, from the first to the last.
func firstTries(w *World) float64 {
	isFirst := func(c *Call) bool { return c.Items[0].Earlier == 0 }
	first, last := callSpan(w, isFirst)
	return perSecond(w, first, last, isFirst)
}

// took is the time from a batch's arrival to its end, and what it cost.
func took(w *World, ref string) (seconds, usd float64) {
	r := w.Report(ref)
	w.Peek(func(ctx context.Context, c *control.Client) error {
		v, err := view.Take(ctx, c.Env, r.Batch)
		usd = v.CostUSD()
		return err
	})
	return r.SLO.Seconds.Total(), usd
}

func TestSlowCallsDelayOnlyTheirOwnItems(t *testing.T) {
	for name, slow := range map[string]time.Duration{"slow": 9 * time.Second, "timing out": time.Minute} {
		for _, delivery := range []string{"at-least-once", "at-most-once"} {
			t.Run(name+", "+delivery, func(t *testing.T) {
				t.Parallel()
				const n = 13_000
				w := onAWS(t)
				w.Sink.Script = func(_ *Call, it *Item) Answer {
					if it.Record%100 == 37 && it.Earlier == 0 {
						return Answer{Latency: slow}
					}
					return Answer{}
				}
				w.Submit(w.Job("delivery: "+delivery+"\n"+limits("rate: 100/s, in_flight: 64")), CSV("a", n))
				w.Settle(time.Hour)
				if len(w.Sink.Applied) != n || w.Sink.Peak > 64 || w.Sink.MostIn(10*time.Second) > 1010 {
					t.Errorf("%d applied, with %d in flight and %d in ten seconds", len(w.Sink.Applied), w.Sink.Peak,
						w.Sink.MostIn(10*time.Second))
				}
				first, last := callSpan(w, func(c *Call) bool { return c.Items[0].Earlier == 0 })
				atLeast(t, "the part of the rate used", perSecond(w, first, last, nil)/100, 0.9)
			})
		}
	}
}

// The embedded stack's rounds are shorter than a lease, so a round that is handed over begins with leases that outlast it.
func TestAPartitionThatIsGivenBackLateIsNotLeftForTheNextRound(t *testing.T) {
	t.Parallel()
	w := onAWS(t)
	w.Round = 25 * time.Second
	w.Sink.Script = func(_ *Call, it *Item) Answer {
		if it.Record%20 == 7 && it.Earlier == 0 {
			return Answer{Latency: 9 * time.Second}
		}
		return Answer{}
	}
	w.Submit(w.Job("partition_items: 400\n"+limits("rate: 100/s, in_flight: 200")), CSV("a", 4000))
	allApplied(t, w, 4000)
	atLeast(t, "the part of the rate used", firstTries(w)/100, 0.9)
}

func TestTwentyVeryLongCallsAddLittle(t *testing.T) {
	t.Parallel()
	const n = 100_000
	w := onAWS(t)
	w.Sink.Script = func(_ *Call, it *Item) Answer {
		if it.Record%5000 == 0 {
			return Answer{Latency: 100 * time.Second}
		}
		return Answer{Latency: 100 * ms}
	}
	ref := w.Submit(w.Job("sink: {http: {url: 'https://sink.example', timeout: 2m}}\n"+limits("rate: 200/s, in_flight: 64")), CSV("a", n))
	allApplied(t, w, n)
	seconds, _ := took(w, ref)
	atMost(t, "the time over that at the full rate", seconds/(n/200), 1.25)
	if len(w.Sink.Calls) != n {
		t.Errorf("%d calls", len(w.Sink.Calls))
	}
}

func longestGap(w *World, until time.Duration) (gap time.Duration) {
	for i, c := range w.Sink.Calls[1:] {
		if c.Start < until {
			gap = max(gap, c.Start-w.Sink.Calls[i].Start)
		}
	}
	return gap
}

func TestAFrozenWorkerDelaysOnlyItsOwnPartition(t *testing.T) {
	for _, at := range []time.Duration{10 * time.Second, 59 * time.Second} {
		t.Run(at.String(), func(t *testing.T) {
			t.Parallel()
			const n, each = 12_000, 1500
			w := onAWS(t)
			w.Submit(w.Job(fmt.Sprintf("workers: 4\nlease: 3s\npartition_items: %d\n", each)+limits("rate: 100/s")), CSV("a", n))
			w.Run(at)
			last := w.Sink.Calls[len(w.Sink.Calls)-1]
			last.Process.Freeze(time.Hour)
			partition, frozen := (last.Items[0].Record-1)/each, w.Now()
			if !w.RunUntil(3*time.Minute, func() bool { return len(w.Sink.Applied) == n }) {
				t.Fatalf("%d items were applied", len(w.Sink.Applied))
			}
			again, _ := callSpan(w, func(c *Call) bool { return c.Start > frozen+ms && (c.Items[0].Record-1)/each == partition })
			atMost(t, "seconds until the partition goes on", (again - frozen).Seconds(), 3+10+10)
			atMost(t, "the longest time with no call", longestGap(w, w.Now()).Seconds(), 1.5)
			w.Run(10 * time.Second)
			if r := w.List()[0]; r.Status != batch.Succeeded {
				t.Errorf("the batch is %s", r.Status)
			}
		})
	}
}

func TestTheMonitorGetsPastALoneFrozenWorker(t *testing.T) {
	t.Parallel()
	w := onAWS(t)
	ref := w.Submit(w.Job("lease: 3s\n"+limits("rate: 10/s")), CSV("a", 100))
	w.Run(5 * time.Second)
	w.Freeze(Worker, time.Hour)
	w.Run(75 * time.Second)
	if r := w.Report(ref); r.Status != batch.Succeeded || len(w.Sink.Applied) != 100 {
		t.Errorf("the batch is %s, with %d items applied", r.Status, len(w.Sink.Applied))
	}
}

func TestRetriesAreAsFastAsFirstTries(t *testing.T) {
	t.Parallel()
	const n = 20_000
	run := func(failing float64) (seconds, usd float64) {
		w, r := onAWS(t), rand.New(rand.NewPCG(5, 6))
		w.Sink.Script = func(*Call, *Item) Answer {
			if r.Float64() < failing {
				return Answer{Outcome: Broken, Latency: 50 * ms}
			}
			return Answer{Latency: 50 * ms}
		}
		ref := w.Submit(w.Job("retry: {attempts: 12, base: 200ms, max_delay: 1s}\n"+limits("in_flight: 100")), CSV("a", n))
		allApplied(t, w, n)
		t.Logf("%+v", w.Report(ref).Usage)
		return took(w, ref)
	}
	cleanSeconds, cleanUSD := run(0)
	seconds, usd := run(0.3)
	atMost(t, "the time over a clean run's", seconds/cleanSeconds, 2)
	atMost(t, "the cost over a clean run's", usd/cleanUSD, 3)
}

func TestOneBatchsRetriesDoNotHoldUpAnothers(t *testing.T) {
	// The first wait is made in the worker, and the second in the queue.
	for _, base := range []time.Duration{time.Second, 8 * time.Second} {
		t.Run(base.String(), func(t *testing.T) {
			t.Parallel()
			w, failed := onAWS(t), map[string]time.Duration{}
			var late time.Duration
			w.Sink.Script = func(c *Call, it *Item) Answer {
				switch {
				case it.Earlier == 0 && it.Record%2 == 0:
					failed[it.Key] = c.Start
					return Answer{Outcome: Unavailable}
				case it.Earlier > 0 && c.Job == "a":
					return Answer{Latency: 5 * time.Second}
				case it.Earlier > 0:
					late = max(late, c.Start-failed[it.Key]-base)
				}
				return Answer{}
			}
			retries := fmt.Sprintf("retry: {base: %v, jitter: 0}\n", base)
			w.Submit(w.Job("name: a\n"+retries+limits("in_flight: 16")), CSV("a", 1200))
			w.Run(15 * time.Second)
			w.Submit(w.Job("name: b\n"+retries+"budgets: {downstreams: [{name: other}]}"), CSV("b", 40))
			allApplied(t, w, 1240)
			atMost(t, "seconds by which the other batch's retries are late", late.Seconds(), 2)
			first, last := callSpan(w, func(c *Call) bool { return c.Job == "a" && c.Items[0].Earlier > 0 })
			atMost(t, "the slow retries' time over the least", (last-first).Seconds()/(600*5/16), 1.15)
		})
	}
}

func TestARedrivenBacklogGoesAtTheFullRate(t *testing.T) {
	t.Parallel()
	const n = 10_000
	w, refusing := onAWS(t), true
	w.Sink.Script = func(*Call, *Item) Answer {
		if refusing {
			return Answer{Outcome: Refusal}
		}
		return Answer{}
	}
	ref := w.Submit(w.Job("input: {id: id}\nbudgets: {poison: 100%, downstreams: [{name: api, rate: 500/s, in_flight: 40}]}"), CSV("a", n))
	w.RunUntil(time.Hour, func() bool { return len(w.Events) > 0 })
	_, last := callSpan(w, nil)
	if r := w.Report(ref); r.Status != batch.NeedsReview || r.Items.Poison != n {
		t.Fatalf("the batch is %s: %+v", r.Status, r.Items)
	}
	atMost(t, "seconds from the last call to review", (w.Now() - last).Seconds(), 10)
	w.Settle(time.Hour)
	if got := len(w.DeadLetters.Messages()); got != n {
		t.Errorf("%d dead letters", got)
	}

	requests := 0
	w.Inject = func(r Request) Fault {
		if r.Process.Function == Operator {
			requests++
		}
		return Fault{}
	}
	w.must(w.Do(func(ctx context.Context, c *control.Client) error {
		_, err := c.Poison(ctx, ref, control.Filter{})
		return err
	}))
	atMost(t, "requests to list", float64(requests), 2500)
	requests, refusing = 0, false
	w.Review(ref, batch.Redrive, control.Filter{})
	atMost(t, "requests to redrive", float64(requests), 2500)
	allApplied(t, w, n)
	first, last := callSpan(w, func(c *Call) bool { return c.Items[0].Applied })
	atLeast(t, "the part of the rate used", perSecond(w, first, last, nil)/500, 0.85)
}

func TestOneRefusalReachesReviewPromptly(t *testing.T) {
	t.Parallel()
	w := onAWS(t)
	w.Sink.Script = func(_ *Call, it *Item) Answer {
		if it.Record == 7 {
			return Answer{Outcome: Refusal}
		}
		return Answer{}
	}
	ref := w.Submit(w.Job(""), CSV("a", 20))
	w.Run(10 * time.Second)
	if r := w.Report(ref); r.Status != batch.NeedsReview || len(w.DeadLetters.Messages()) != 1 {
		t.Errorf("the batch is %s, with %d dead letters", r.Status, len(w.DeadLetters.Messages()))
	}
}

func TestRefusalsThatDoNotEaseAreNoLimit(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			const n = 3000
			w, r := onAWS(t), rand.New(rand.NewPCG(seed, 7))
			w.Sink.Script = func(_ *Call, it *Item) Answer {
				if it.Earlier == 0 && (seed != 3 && r.IntN(20) == 0 || seed == 3 && it.Record%20 == 0) {
					return throttle(time.Duration(seed%2) * time.Second)
				}
				return Answer{}
			}
			w.Submit(w.Job(limits("rate: 100/s")), CSV("a", n))
			allApplied(t, w, n)
			atLeast(t, "new items a second, over the rate", firstTries(w)/100, 0.85)
		})
	}
}

func TestAnOutagePoisonsNothingHoweverFewItemsAreUntried(t *testing.T) {
	for _, failure := range []Answer{{Outcome: Unavailable}, {Outcome: Broken}} {
		for _, untried := range []int{0, 1, 4} {
			for _, base := range []string{"1s", "10s"} {
				t.Run(fmt.Sprint(failure.Status, ", ", untried, " untried, base ", base), func(t *testing.T) {
					t.Parallel()
					const n = 600
					w, seen := onAWS(t), 0
					var ends time.Duration
					w.Sink.Script = func(c *Call, it *Item) Answer {
						if ends == 0 && seen == n-untried {
							ends = c.Start + 45*time.Second
						}
						if it.Earlier == 0 {
							seen++
						}
						if c.Start < ends || ends == 0 && it.Earlier == 0 && it.Record%2 == 0 {
							return failure
						}
						return Answer{}
					}
					w.Submit(w.Job("retry: {attempts: 3, base: "+base+"}"), CSV("a", n))
					allApplied(t, w, n)
				})
			}
		}
	}
}

func TestAnOutageLeavesFewItemsInDoubt(t *testing.T) {
	for _, inFlight := range []int{1, 16, 64} {
		for _, latency := range []time.Duration{ms, 300 * ms} {
			t.Run(fmt.Sprint(inFlight, " in flight, ", latency), func(t *testing.T) {
				t.Parallel()
				const n = 4000
				w := onAWS(t)
				var ends time.Duration
				w.Sink.Script = func(c *Call, _ *Item) Answer {
					if ends == 0 && len(w.Sink.Applied) == n/2 {
						ends = c.Start + 45*time.Second
					}
					if c.Start < ends {
						return Answer{Outcome: Broken, Latency: latency}
					}
					return Answer{}
				}
				ref := w.Submit(w.Job("delivery: at-most-once\n"+limits(fmt.Sprint("in_flight: ", inFlight))), CSV("a", n))
				w.Settle(time.Hour)
				r := w.Report(ref)
				if r.Status != batch.NeedsReview || r.Items.Delivered+r.Items.Poison != n {
					t.Fatalf("the batch is %s: %+v", r.Status, r.Items)
				}
				atMost(t, "items in doubt", float64(r.Items.Poison), float64(inFlight+10))
			})
		}
	}
}

// reviewsBadRows wants the good rows delivered and the bad ones in review, within 30 s.
func reviewsBadRows(t *testing.T, w *World, rows int, isBad func(row int64) bool, failure Answer) {
	t.Helper()
	bad := 0
	for row := range rows {
		if isBad(int64(row + 1)) {
			bad++
		}
	}
	w.Sink.Script = func(_ *Call, it *Item) Answer {
		if isBad(it.Record) {
			return failure
		}
		return Answer{}
	}
	ref := w.Submit(w.Job(quickRetries), CSV("a", rows))
	w.RunUntil(time.Minute, func() bool { return len(w.Events) > 0 })
	if r := w.Report(ref); r.Status != batch.NeedsReview || r.Items.Poison != int64(bad) || len(w.Sink.Applied) != rows-bad {
		t.Fatalf("after %v the batch is %s (%s): %+v", w.Now(), r.Status, r.Cause, r.Items)
	}
	atMost(t, "seconds", w.Now().Seconds(), 30)
}

func everyTenth(row int64) bool { return row%10 == 0 }

func TestBadRowsGoToReviewWithNoPause(t *testing.T) {
	for name, c := range map[string]struct {
		rows int
		bad  func(row int64) bool
	}{
		"a stretch":      {200, func(row int64) bool { return row >= 20 && row < 120 }},
		"a long stretch": {200, func(row int64) bool { return row >= 20 && row < 185 }},
		"the first half": {2000, func(row int64) bool { return row <= 1000 }},
		"every tenth":    {2000, everyTenth},
		"half of a few":  {12, func(row int64) bool { return row%2 == 0 }},
	} {
		for seed, failure := range slices.Repeat([]Answer{{Outcome: Unavailable}, {Outcome: Broken}}, 3) {
			t.Run(fmt.Sprint(name, ", ", seed), func(t *testing.T) {
				t.Parallel()
				reviewsBadRows(t, New(t, Config{Seed: uint64(seed), Timings: seed < 4, Contention: true}), c.rows, c.bad, failure)
			})
		}
	}
}

// Each worker's last row is bad. At these seeds they would all fail after the last good one, were the last few sent together.
// At the first, a worker fails again before it has heard of the others' last answers.
func TestWorkersThatEndOnBadRowsShowNoOutage(t *testing.T) {
	for _, seed := range []uint64{45, 101, 112, 124} {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			reviewsBadRows(t, New(t, Config{Seed: seed, Timings: true, Contention: true}), 2000, everyTenth, Answer{Outcome: Unavailable})
		})
	}
}

func TestKnownIDsAreSkippedCheaply(t *testing.T) {
	t.Parallel()
	const n = 40_000
	w := onAWS(t)
	w.Sink.Script = func(_ *Call, it *Item) Answer {
		if it.Record%2000 == 1 && it.Earlier < 3 {
			return Answer{Outcome: Unavailable}
		}
		return Answer{}
	}
	j := w.Job("input: {id: id, amount: amount}\nretry: {base: 500ms}\n" + limits("in_flight: 32"))
	first := w.Submit(j, CSV("a", n))
	allApplied(t, w, n)
	rows := strings.Split(strings.TrimSpace(CSV("a", n)), "\n")
	for i := 50; i < n; i += 100 {
		rows[i] = "new" + rows[i]
	}
	second := w.Submit(j, strings.Join(rows, "\n")+"\n")
	allApplied(t, w, n+n/100)
	firstSeconds, firstUSD := took(w, first)
	seconds, usd := took(w, second)
	t.Logf("%+v", w.Report(second).Usage)
	atMost(t, "the time over the first day's", seconds/firstSeconds, 0.3)
	atMost(t, "the cost over the first day's", usd/firstUSD, 0.3)
}

func TestFortyWorkersShareTwoDownstreams(t *testing.T) {
	for _, batches := range []int{5, 40} {
		t.Run(fmt.Sprint(batches, " batches"), func(t *testing.T) {
			t.Parallel()
			const n = 10_000
			w := onAWS(t)
			for i := range batches {
				text := "name: job%d\nworkers: %d\npartition_items: 250\nbudgets: {downstreams: [{name: api, rate: 200/s, " +
					"in_flight: 120}, {name: db, rate: 300/s, in_flight: 120}]}"
				w.Submit(w.Job(fmt.Sprintf(text, i, 40/batches)), CSV("a", n/batches))
			}
			w.Run(10 * time.Second)
			if got := len(w.Processes(Worker)); got != 40 {
				t.Errorf("%d workers", got)
			}
			allApplied(t, w, n)
			first, last := callSpan(w, nil)
			atLeast(t, "the part of the rate used", perSecond(w, first, last, nil)/200, 0.95)
			atMost(t, "calls in ten seconds", float64(w.Sink.MostIn(10*time.Second)), 2000+40+8)
		})
	}
}

func TestAtMostOnceGoesAtFullPace(t *testing.T) {
	for _, more := range []string{"", "workers: 1\n", "input: {id: id}\n"} {
		for _, rate := range []string{"rate: 500/s, ", ""} {
			t.Run(more+rate, func(t *testing.T) {
				t.Parallel()
				const n = 15_000
				w := onAWS(t)
				w.Sink.Script = func(*Call, *Item) Answer { return Answer{Latency: 10 * ms} }
				ref := w.Submit(w.Job("delivery: at-most-once\n"+more+limits(rate+"in_flight: 16")), CSV("a", n))
				allApplied(t, w, n)
				r := w.Report(ref)
				t.Logf("%.0f a second, planned %.0f: %+v", firstTries(w), r.Capacity.AllowedRate, r.Usage)
				if rate != "" {
					atLeast(t, "the part of the rate used", firstTries(w)/500, 0.9)
				}
				off := r.Capacity.AllowedRate / firstTries(w)
				atMost(t, "the plan over the run, or the run over the plan", max(off, 1/off), 1.25)
			})
		}
	}
}

func TestACrashLeavesLittleMoreInDoubtThanWasInFlight(t *testing.T) {
	t.Parallel()
	w := onAWS(t)
	w.Sink.Script = func(*Call, *Item) Answer { return Answer{Latency: 100 * ms} }
	ref := w.Submit(w.Job("delivery: at-most-once\nlease: 3s\n"), CSV("a", 4000))
	w.Run(8 * time.Second)
	killed := w.Kill(Worker)
	w.Settle(time.Hour)
	r := w.Report(ref)
	if killed != 8 || r.Items.Delivered+r.Items.Poison != 4000 {
		t.Fatalf("%d workers were killed: %+v", killed, r.Items)
	}
	atMost(t, "items in doubt, with 16 in flight", float64(r.Items.Poison), 3*16)
}

func TestTheRateIsBackAfterAnOutageAndForABatchLeftAlone(t *testing.T) {
	const n = 12_000
	// After a long one, either a worker or a retry may be the first to find the sink well.
	for seed, length := range []time.Duration{45 * time.Second, 45 * time.Second, 45 * time.Second, 10 * time.Second} {
		t.Run(fmt.Sprint(length, ", ", seed), func(t *testing.T) {
			t.Parallel()
			w := onAWSAt(t, uint64(seed))
			ends := 5*time.Second + length
			w.Sink.Script = func(c *Call, _ *Item) Answer {
				if c.Start > 5*time.Second && c.Start < ends {
					return Answer{Outcome: Unavailable}
				}
				return Answer{}
			}
			w.Submit(w.Job(shared), CSV("a", 2*n))
			allApplied(t, w, 2*n)
			back, last := callSpan(w, func(c *Call) bool { return c.Start >= ends })
			atLeast(t, "the part of the rate used", perSecond(w, back, last, nil)/sharedAt, 0.97)
		})
	}
	t.Run("alone", func(t *testing.T) {
		t.Parallel()
		w := onAWS(t)
		w.Submit(w.Job("name: short\n"+shared), CSV("a", n/6))
		w.Submit(w.Job("name: long\n"+shared), CSV("b", n))
		allApplied(t, w, n+n/6)
		_, from := callSpan(w, ofJob("short"))
		_, last := callSpan(w, nil)
		atLeast(t, "the part of the rate used", perSecond(w, from, last, nil)/sharedAt, 0.97)
	})
}

func TestOfTwoRowsWithOneIDTheEarlierIsSent(t *testing.T) {
	t.Parallel()
	for seed := range uint64(10) {
		w := New(t, Config{Seed: seed})
		w.Submit(w.Job("input: {id: id, amount: amount}"), "id,amount\nq1,1.10\nq1,1.10\nq1,9.00\n")
		w.Settle(time.Hour)
		if len(w.Sink.Applied) != 1 || !slices.Equal(w.Sink.Applied[0].Cells, []string{"q1", "1.10"}) || w.Sink.Applied[0].Record != 1 {
			t.Fatalf("seed %d: the sink applied %+v", seed, w.Sink.Applied[0])
		}
	}
}

func TestASlowCallThatACheckpointPassedIsInDoubtAfterACrash(t *testing.T) {
	s := newStack(t, byID+"delivery: at-most-once")
	s.Sink.Memory = IgnoresKeys
	ref := s.start("a slow", "b", "c")
	s.Run(4 * time.Second)
	if r := s.Report(ref); r.Items.Delivered != 2 || s.Kill(Worker) != 1 {
		t.Fatalf("the report has %+v", r.Items)
	}
	s.settle()
	s.want(ref, batch.NeedsReview, "in_doubt", "delivered", "delivered")
	s.wantSink(3, 3)
}

func TestAProbeTakenOutOfTurnKeepsItsDoubt(t *testing.T) {
	s := newStack(t, byRow+serial+"sink: {idempotency_window: 1m, http: {url: 'https://sink.example'}}\nretry: {max_outage: 10s}")
	s.Sink.Window = time.Minute
	s.Sink.Script = func(*Call, *Item) Answer {
		if s.healed {
			return Answer{}
		}
		return Answer{Outcome: Broken, Apply: true}
	}
	ref := s.run(numbered(1, 100)...)
	if r := s.Report(ref); r.Status != batch.Paused || r.Items.Pending == 0 ||
		!slices.ContainsFunc(s.Sink.Applied, func(it *Item) bool { return it.Record == 100 }) {
		t.Fatalf("the batch is %s, and the last row was no probe: %+v", r.Status, r.Items)
	}
	s.Run(time.Hour)
	s.healed = true
	s.Resume(ref, nil)
	s.settle()
	if len(s.Sink.Applied) != 100 || s.Results(ref)[99].Class != "in_doubt" {
		t.Errorf("%d items were applied, and the last is %s", len(s.Sink.Applied), s.Results(ref)[99].State)
	}
}
