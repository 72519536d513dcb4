package standin

import (
	"slices"
	"time"
)

// Call is one call as the sink saw it.
type Call struct {
	Began, Ended time.Time
	Batch        string
	Status       int
	// New counts the items that this call was the first to deliver.
	New int
}

// Log is the sink's side of a run.
type Log struct {
	Calls Calls
	// Repeated counts deliveries of an item that the sink had already.
	Repeated     int
	PeakInFlight int
	// Down and Up bound the outage, and are zero if none has begun.
	Down, Up time.Time
}

// Calls are in the order in which they began.
type Calls []Call

// Where returns the calls that pass a test.
func (c Calls) Where(keep func(Call) bool) Calls {
	return slices.DeleteFunc(slices.Clone(c), func(call Call) bool { return !keep(call) })
}

// With returns the calls that got this status.
func (c Calls) With(status int) Calls {
	return c.Where(func(call Call) bool { return call.Status == status })
}

// Peak is the most calls that began in any stretch of this length.
func (c Calls) Peak(stretch time.Duration) (peak int) {
	first := 0
	for i, call := range c {
		for call.Began.Sub(c[first].Began) >= stretch {
			first++
		}
		peak = max(peak, i-first+1)
	}
	return peak
}

// Rate is in calls a second, from the first call's start to the last one's.
func (c Calls) Rate() float64 {
	if len(c) < 2 {
		return 0
	}
	return float64(len(c)-1) / c[len(c)-1].Began.Sub(c[0].Began).Seconds()
}

// Deliveries returns when each item was first accepted, in order of time.
func (c Calls) Deliveries() []time.Time {
	var times []time.Time
	for _, call := range c {
		for range call.New {
			times = append(times, call.Ended)
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	return times
}
