package capacity

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/rules/job"
)

func init() { _ = flag.Set("rapid.seed", "1") } // a seed on the command line still wins

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

func parse(t rapid.TB, rest string) *job.Job {
	t.Helper()
	j, err := job.Parse("job.yaml", []byte("name: pay\nsink: {idempotency_window: 24h, http: {url: 'http://127.0.0.1:1/', timeout: "+
		"2s}}\n"+rest))
	if err != nil {
		t.Fatalf("%v", err)
	}
	return &j
}

// table holds downstream records as the ledger would: a renewal that changes nothing is not written.
type table map[string][]byte

func (tb table) load(t rapid.TB, j *job.Job) []*Downstream {
	records := make([]*Downstream, len(j.Budgets.Downstreams))
	for i, d := range j.Budgets.Downstreams {
		records[i] = &Downstream{Name: d.Name}
		if doc := tb[d.Name]; doc != nil {
			if err := json.Unmarshal(doc, records[i]); err != nil {
				t.Fatalf("%v", err)
			}
		}
	}
	return records
}

func (tb table) save(t rapid.TB, records []*Downstream) {
	for _, d := range records {
		doc, err := json.Marshal(d)
		if err != nil {
			t.Fatalf("%v", err)
		}
		tb[d.Name] = doc
	}
}

// holder complies at once with whatever it is granted.
type holder struct {
	Ask
	grant Grant
}

func newHolder(name, batch string, j *job.Job) *holder {
	return &holder{Ask: Ask{Holder: name, Batch: batch, Job: j, WantSlots: 1000}}
}

func (h *holder) renew(t rapid.TB, tb table, now time.Time) {
	h.KeepSlots, h.KeepRate = 0, 0
	if now.Before(h.grant.Expires) {
		h.KeepSlots, h.KeepRate = h.grant.Slots, h.grant.Rate
	}
	records := tb.load(t, h.Job)
	if h.grant = Renew(now, records, h.Ask); h.grant.Changed {
		tb.save(t, records)
	}
}

func (h *holder) release(t rapid.TB, tb table, now time.Time, left Leftover) {
	records := tb.load(t, h.Job)
	for _, d := range records {
		Release(now, d, h.Ask, left)
	}
	tb.save(t, records)
	h.grant = Grant{}
}

func settle(t *testing.T, tb table, now time.Time, holders ...*holder) {
	for range 5 {
		for _, h := range holders {
			h.renew(t, tb, now)
		}
	}
}

func (h *holder) has(t *testing.T, slots int, rate float64) {
	t.Helper()
	if h.grant.Slots != slots || math.Abs(h.grant.Rate-rate) > rate/50 {
		t.Errorf("%s has %d slots and %.1f/s, want %d and %.1f/s", h.Holder, h.grant.Slots, h.grant.Rate, slots, rate)
	}
}

const api = "budgets: {downstreams: [{name: api, rate: 400/s, in_flight: 40}]}\n"

func TestGrantsNeverSumPastTheLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		slots, rate := rapid.IntRange(1, 50).Draw(t, "slots"), rapid.IntRange(1, 1000).Draw(t, "rate")
		var holders []*holder
		for i := range rapid.IntRange(1, 8).Draw(t, "holders") {
			batch := rapid.IntRange(1, 3).Draw(t, "batch")
			h := newHolder(fmt.Sprint("h", i), fmt.Sprint("b", batch),
				parse(t, fmt.Sprintf("share: %d\nbudgets: {downstreams: [{name: api, rate: %d/s, in_flight: %d}]}", batch, rate, slots)))
			h.Retry = rapid.IntRange(0, 5).Draw(t, "retry") == 0
			holders = append(holders, h)
		}
		tb, now := table{}, noon
		for range 60 {
			now = now.Add(time.Duration(rapid.IntRange(0, 900).Draw(t, "ms")) * time.Millisecond)
			h := holders[rapid.IntRange(0, len(holders)-1).Draw(t, "who")]
			h.WantSlots, h.WantRate = rapid.IntRange(0, 60).Draw(t, "want"), float64(rapid.IntRange(0, 500).Draw(t, "want rate"))
			if rapid.IntRange(0, 9).Draw(t, "release") == 0 {
				h.release(t, tb, now, Leftover{})
			} else {
				h.renew(t, tb, now)
			}
			sumSlots, sumRate := 0, 0.0
			for _, h := range holders {
				// A holder that has gone quiet may still have calls in flight for one sink timeout.
				if now.Before(h.grant.Expires.Add(2 * time.Second)) {
					sumSlots += h.grant.Slots
				}
				if now.Before(h.grant.Expires) {
					sumRate += h.grant.Rate
				}
			}
			if sumSlots > slots || sumRate > float64(rate)+1e-6 {
				t.Fatalf("%d slots and %f/s are in use, of %d and %d/s", sumSlots, sumRate, slots, rate)
			}
		}
	})
}

func TestBatchesDivideByShareWhateverTheirWorkers(t *testing.T) {
	big, small := parse(t, api+"share: 3"), parse(t, api)
	a, b1, b2 := newHolder("a", "A", big), newHolder("b1", "B", small), newHolder("b2", "B", small)
	tb := table{}
	settle(t, tb, noon, b1, b2, a)
	a.has(t, 30, 300)
	b1.has(t, 5, 50)

	a.WantSlots, a.WantRate = 4, 100
	settle(t, tb, noon, a, b1, b2)
	a.has(t, 4, 100)
	b1.has(t, 18, 150)

	a.release(t, tb, noon, Leftover{})
	settle(t, tb, noon, b1, b2)
	b2.has(t, 20, 200)
}

func TestRetriesComeFirstWithinTheirBatchsPart(t *testing.T) {
	j := parse(t, api)
	w, r, other := newHolder("w", "A", j), newHolder("r", "A", j), newHolder("o", "B", j)
	r.Retry, r.WantSlots, r.WantRate = true, 15, 150
	settle(t, table{}, noon, w, r, other)
	r.has(t, 15, 150)
	w.has(t, 5, 50)
	other.has(t, 20, 200)
}

func TestBatchesTakeTurnsAtASingleSlot(t *testing.T) {
	j := parse(t, "budgets: {downstreams: [{name: api, in_flight: 1}]}")
	holders := []*holder{newHolder("a", "A", j), newHolder("b", "B", j), newHolder("c", "C", j)}
	tb, turns := table{}, map[string]int{}
	for turn := range 6 {
		settle(t, tb, noon.Add(time.Duration(turn)*turnLength), holders...)
		for _, h := range holders {
			turns[h.Holder] += h.grant.Slots
		}
	}
	if turns["a"] != 2 || turns["b"] != 2 || turns["c"] != 2 {
		t.Errorf("turns: %v, want two each", turns)
	}
}

func TestTheTighterLimitHoldsWhileItsJobSends(t *testing.T) {
	loose := newHolder("loose", "A", parse(t, api))
	tight := newHolder("tight", "B", parse(t, "budgets: {downstreams: [{name: api, rate: 100/s, in_flight: 10}]}"))
	tb := table{}
	settle(t, tb, noon, loose, tight)
	loose.has(t, 5, 50)
	tight.has(t, 5, 50)
	tight.release(t, tb, noon, Leftover{})
	settle(t, tb, noon, loose)
	loose.has(t, 40, 400)
}

func TestADeadHoldersSlotsReturnOneTimeoutAfterItsShareExpires(t *testing.T) {
	j := parse(t, api)
	dead, live, tb := newHolder("dead", "A", j), newHolder("live", "B", j), table{}
	settle(t, tb, noon, dead, live)
	expiry := noon.Add(ShareTTL + Skew)
	settle(t, tb, expiry, live)
	live.has(t, 20, 200)
	settle(t, tb, expiry.Add(2*time.Second), live)
	live.has(t, 20, 400)
	settle(t, tb, expiry.Add(2*time.Second+time.Millisecond), live)
	live.has(t, 40, 400)
}

func TestAShareIsOfAllDownstreamsOrNone(t *testing.T) {
	db := newHolder("db", "A", parse(t, "budgets: {downstreams: [{name: db, in_flight: 4}]}"))
	both := newHolder("both", "B", parse(t, "budgets: {downstreams: [{name: api, rate: 400/s, in_flight: 40}, {name: db, in_flight: 4}]}"))
	only, tb := newHolder("api", "C", parse(t, api)), table{}
	db.renew(t, tb, noon)
	both.renew(t, tb, noon)
	both.has(t, 0, 0)
	if held := tb.load(t, only.Job)[0].heldRate(""); held != 0 {
		t.Errorf("%.0f/s of api is held by a worker that db blocks", held)
	}
	settle(t, tb, noon, db, both, only)
	both.has(t, 2, 200)
	// What db keeps one batch from using of api flows to the other.
	only.has(t, 38, 200)
}

func TestAQuotaIsHandedOutOnceInEachWindow(t *testing.T) {
	j := parse(t, "budgets: {downstreams: [{name: api, quota: 100/h}]}")
	a, b, tb := newHolder("a", "A", j), newHolder("b", "B", j), table{}
	a.Calls, b.Calls = 30, 30
	take := func(now time.Time) (calls int64) {
		for range 20 {
			for _, h := range []*holder{a, b} {
				h.renew(t, tb, now)
				calls += h.grant.Calls
			}
		}
		return calls
	}
	if got := take(noon); got != 100 {
		t.Errorf("the first hour gave %d calls", got)
	}
	if o := Look(noon, "b", *j, tb.load(t, j)); o.Cause != "quota" || !o.Ready.Equal(noon.Add(time.Hour)) {
		t.Errorf("outlook: %+v", o)
	}
	// A release that is repeated, as after a lost reply, gives back once.
	for range 2 {
		a.release(t, tb, noon, Leftover{Calls: 7, Granted: noon})
	}
	if got := take(noon.Add(time.Second)); got != 7 {
		t.Errorf("after 7 were given back, %d were handed out", got)
	}
	if got := take(noon.Add(time.Hour)); got != 100 {
		t.Errorf("the second hour gave %d calls", got)
	}
}

func TestSaturationIsOfWhicheverLimitBinds(t *testing.T) {
	j := parse(t, "budgets: {downstreams: [{name: api, rate: 100/s, in_flight: 50}]}")
	for _, c := range []struct {
		busy, made int
		want       float64
	}{{5, 100, 1}, {5, 40, 0.4}, {25, 10, 0.5}, {1, 5, 0.05}} {
		tb, h := table{}, newHolder("a", "batch", j)
		h.WantSlots, h.Busy, h.Feedback.Made = 50, c.busy, c.made
		for second := range 20 {
			h.renew(t, tb, noon.Add(time.Duration(second)*time.Second))
		}
		if got := h.grant.Saturation; math.Abs(got-c.want) > 0.01 {
			t.Errorf("%d calls in flight and %d a second give %v, and not %v", c.busy, c.made, got, c.want)
		}
	}
}

func TestAHolderThatMustMakeRoomIsToldToSaySoAtOnce(t *testing.T) {
	j, tb := parse(t, "budgets: {downstreams: [{name: api, rate: 500/s, in_flight: 40}]}"), table{}
	first, second := newHolder("first", "a", j), newHolder("second", "a", j)
	first.renew(t, tb, noon)
	second.renew(t, tb, noon)
	// The record cannot change yet, since the first may be using all that it has.
	if first.renew(t, tb, noon.Add(PollEvery)); first.grant.Changed || first.grant.Rate != 250 || !first.grant.Excess {
		t.Fatalf("the first is granted %+v", first.grant)
	}
	if first.renew(t, tb, noon.Add(PollEvery)); first.grant.Excess {
		t.Fatalf("once it has complied it is granted %+v", first.grant)
	}
	if second.renew(t, tb, noon.Add(PollEvery)); second.grant.Rate != 250 || second.grant.Slots != 20 {
		t.Fatalf("the second is granted %+v", second.grant)
	}
}
