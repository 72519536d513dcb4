package job

import "time"

// Duration is a length of time, written 30s, 5m, 24h or 400d.
type Duration time.Duration

// D returns d as the standard type.
func (d Duration) D() time.Duration { return time.Duration(d) }

// Rate is a number of calls per period, written 200/s or 1000000/d. The zero
// value is no limit.
type Rate struct {
	Calls int64
	Per   time.Duration
}

// PerSecond is 0 for no limit.
func (r Rate) PerSecond() float64 {
	if r.Per == 0 {
		return 0
	}
	return float64(r.Calls) / r.Per.Seconds()
}

// Allowance is a count of items, or a percentage of a batch's.
type Allowance struct {
	Count   int64
	Percent float64
}

// Of returns the allowance in items, for a batch of that many.
func (a Allowance) Of(total int64) int64 {
	return a.Count + int64(a.Percent*float64(total)/100)
}

// Deadline is a time from arrival, or a time of day with a zone.
type Deadline struct {
	After time.Duration
}

// From returns the deadline of a batch that arrived then.
func (d Deadline) From(arrival time.Time) time.Time { return arrival.Add(d.After) }
