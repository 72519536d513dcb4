package batch

import (
	"maps"
	"time"

	"github.com/sluice/sluice/internal/rules/usage"
)

// Progress is what admit and reconcile carry from round to round. It keeps the
// cost of a look at the batch in proportion to the work in hand, and is only
// ever written together with the batch's record.
type Progress struct {
	Version int64  `json:"-"`
	Batch   string `json:"batch"`
	// Admitted is how many partitions, in the order of admission, have a record.
	// That is how a lost record is told from one that was never written.
	Admitted int `json:"admitted"`
	// Active lists the admitted partitions that can still change, and Settled
	// sums the others.
	Active  []int   `json:"active,omitempty"`
	Settled Summary `json:"settled"`
	// Resting counts those that can still change, and are left out of Active.
	Resting Resting `json:"resting,omitzero"`
	// Screening is how far admit has come with its look at the batch's ids.
	Screening Screening `json:"screening,omitzero"`
	// Usage is what planning, admit and reconcile have used.
	Usage usage.Usage `json:"usage,omitzero"`
	// Sending is when the current unbroken run of rounds began; zero between such runs.
	Sending time.Time `json:"sending,omitzero"`
	// Round is the one under way, from admit until reconcile.
	Round Round `json:"round,omitzero"`
	// Takeovers is how many there had been at the last reconcile.
	Takeovers int64 `json:"takeovers,omitempty"`
	// Curve samples the first pass over the whole life of the batch.
	Curve []Point `json:"curve,omitempty"`
}

// Screening is the work left before a batch's first call. The zero value is none.
type Screening struct {
	// Passes is how many searches for twins are left, and Partitions how many
	// partitions have yet to be searched for ids that went elsewhere.
	Passes     int `json:"passes,omitempty"`
	Partitions int `json:"partitions,omitempty"`
}

// Round starts calls from Began to Until, in the execution of an epoch.
type Round struct {
	Began time.Time `json:"began"`
	Until time.Time `json:"until"`
	Epoch int64     `json:"epoch,omitempty"`
}

// givesBack is how far into a round the last one's workers may still be ending.
const givesBack = 3 * time.Second

// Awaits returns the latest end of a lease that is worth waiting for. That is the round's own, and
// at first a heartbeat more: a round can be shorter than a lease, which its holder is about to give back.
func (r Round) Awaits(now time.Time, b *Batch) time.Time {
	if now.Sub(r.Began) < givesBack {
		return r.Until.Add(b.Job.Heartbeat())
	}
	return r.Until
}

// maxCurve bounds Progress.Curve, which drops every second point when it is full.
const maxCurve = 64

// Plot adds a point to the curve, if anything has moved.
func (p *Progress) Plot(now time.Time, items int64) {
	n := len(p.Curve)
	if n >= 2 && p.Curve[n-1].Items == items && p.Curve[n-2].Items == items {
		p.Curve = p.Curve[:n-1]
	}
	if len(p.Curve) == maxCurve {
		for i := range maxCurve / 2 {
			p.Curve[i] = p.Curve[2*i]
		}
		p.Curve = p.Curve[:maxCurve/2]
	}
	p.Curve = append(p.Curve, Point{At: now.UTC().Truncate(time.Millisecond), Items: items})
}

// Summary adds up partitions. What is in none of its tallies is pending.
type Summary struct {
	Delivered Tally `json:"delivered,omitzero"`
	Duplicate Tally `json:"duplicate,omitzero"`
	Retrying  Tally `json:"retrying,omitzero"`
	Poison    Tally `json:"poison,omitzero"`
	Discarded Tally `json:"discarded,omitzero"`

	Accepted Tally `json:"accepted,omitzero"`
	// Behind are those among the pending that wait in their lines.
	Behind Tally `json:"behind,omitzero"`
	// Checked counts the delivered items that a check settled, and FailedLate the poison that the sink had accepted.
	Checked    int64 `json:"checked,omitempty"`
	FailedLate int64 `json:"failed_late,omitempty"`
	// Doubted are those among the others that are not delivered, and may have been applied.
	Doubted Tally `json:"doubted,omitzero"`

	PoisonByClass map[string]int64 `json:"poison_by_class,omitempty"`
	// Passed counts the items behind a checkpoint, and Done the partitions with no others.
	Passed int64 `json:"passed,omitempty"`
	Done   int   `json:"done,omitempty"`
	// Cost is the planned cost of the partitions.
	Cost      float64         `json:"cost,omitempty"`
	Takeovers int64           `json:"takeovers,omitempty"`
	Usage     usage.Usage     `json:"usage,omitzero"`
	Durations usage.Durations `json:"durations,omitzero"`
	// Begun counts the partitions that a worker has had, and Busiest is the most seconds that the calls of one took.
	Begun   int     `json:"begun,omitempty"`
	Busiest float64 `json:"busiest,omitempty"`
}

// Skew is the busiest partition over the mean. It is 0 if no call was made, or if the first release summed some partitions.
func (s *Summary) Skew() float64 {
	if s.Busiest == 0 || s.Begun < s.Done {
		return 0
	}
	return s.Busiest * float64(s.Begun) / s.Durations.Sum()
}

// Clone returns a summary that shares nothing with s.
func (s Summary) Clone() Summary {
	for _, t := range []*Tally{&s.Delivered, &s.Duplicate, &s.Retrying, &s.Poison, &s.Discarded, &s.Accepted, &s.Behind, &s.Doubted} {
		*t = t.Clone()
	}
	s.PoisonByClass = maps.Clone(s.PoisonByClass)
	var own usage.Durations
	own.Merge(s.Durations)
	s.Durations = own
	return s
}

// Add lays a partition's item records over its own, and adds the result.
func (s *Summary) Add(p *Partition, items []*Item) {
	s.Delivered.Add(p.Delivered)
	s.Duplicate.Add(p.Duplicate)
	s.Passed += p.Next
	if p.Done() {
		s.Done++
	}
	s.Cost += p.Cost
	s.Takeovers += p.Takeovers
	s.Usage.Add(p.Usage)
	s.Durations.Merge(p.Durations)
	for _, it := range items {
		s.AddItem(it)
	}
}

// AddItem adds one item record.
func (s *Summary) AddItem(it *Item) {
	s.Usage.Add(it.Usage)
	s.Durations.Merge(it.Durations)
	if it.MayHaveApplied() && !it.State.Applied() {
		s.Doubted.Put(it.Mark)
	}
	switch it.State {
	case Delivered:
		s.Delivered.Put(it.Mark)
		if !it.Checks.Settled.IsZero() {
			s.Checked++
		}
	case Accepted:
		s.Accepted.Put(it.Mark)
	case Duplicate:
		s.Duplicate.Put(it.Mark)
	case Retrying:
		s.Retrying.Put(it.Mark)
	case Discarded:
		s.Discarded.Put(it.Mark)
	case Poison:
		s.Poison.Put(it.Mark)
		s.countPoison(string(it.Class), 1)
		if it.Checks.Accepted {
			s.FailedLate++
		}
	case Behind:
		s.Behind.Put(it.Mark)
	case Pending, Waiting:
	}
}

func (s *Summary) countPoison(class string, n int64) {
	if s.PoisonByClass == nil {
		s.PoisonByClass = map[string]int64{}
	}
	s.PoisonByClass[class] += n
}

// Merge adds another summary.
func (s *Summary) Merge(o Summary) {
	s.Delivered.Add(o.Delivered)
	s.Duplicate.Add(o.Duplicate)
	s.Retrying.Add(o.Retrying)
	s.Poison.Add(o.Poison)
	s.Discarded.Add(o.Discarded)
	s.Accepted.Add(o.Accepted)
	s.Behind.Add(o.Behind)
	s.Doubted.Add(o.Doubted)
	for class, n := range o.PoisonByClass {
		s.countPoison(class, n)
	}
	s.Checked += o.Checked
	s.FailedLate += o.FailedLate
	s.Passed += o.Passed
	s.Done += o.Done
	s.Cost += o.Cost
	s.Takeovers += o.Takeovers
	s.Usage.Add(o.Usage)
	s.Durations.Merge(o.Durations)
	s.Begun += o.Begun
	s.Busiest = max(s.Busiest, o.Busiest)
}

// Unsent counts the items of total that may yet be sent without a person.
func (s *Summary) Unsent(total Tally) int64 { return s.Pending(total).Count + s.Retrying.Count }

// Taken counts the items that the sink has said that it has.
func (s *Summary) Taken() int64 { return s.Delivered.Count + s.Accepted.Count + s.FailedLate }

// Pending returns what is left of total.
func (s *Summary) Pending(total Tally) Tally {
	left := total.Clone()
	for _, t := range []Tally{s.Delivered, s.Duplicate, s.Retrying, s.Poison, s.Discarded, s.Accepted} {
		left.Sub(t)
	}
	return left
}

// Point is how many items had had their first pass by then.
type Point struct {
	At    time.Time `json:"at"`
	Items int64     `json:"items"`
}
