package batch

import (
	"maps"
	"time"

	"github.com/sluice/sluice/internal/report"
)

// Phase is what a batch is spending its time on.
type Phase string

// The phases.
const (
	Queued      Phase = "queued"
	Planning    Phase = "planning"
	Processing  Phase = "processing"
	Retrying    Phase = "retrying"
	Paused      Phase = "paused"
	Reconciling Phase = "reconciling"
	Ended       Phase = "ended"
)

// Clock splits the time since arrival among the phases. Each instant is booked
// once, so the parts add up to Since minus the arrival, whatever the skew
// between the clocks that wrote them.
type Clock struct {
	Phase Phase                   `json:"phase"`
	Since time.Time               `json:"since"`
	Spent map[Phase]time.Duration `json:"spent,omitempty"`
}

// Enter books the time up to now, and starts a phase.
func (c *Clock) Enter(now time.Time, phase Phase) {
	// Round(0) drops the monotonic reading, which a stored time does not have.
	if spent := now.Round(0).Sub(c.Since); spent > 0 {
		c.Spent = maps.Clone(c.Spent)
		if c.Spent == nil {
			c.Spent = map[Phase]time.Duration{}
		}
		c.Spent[c.Phase] += spent
		c.Since = now.UTC()
	}
	c.Phase = phase
}

// Seconds returns the split up to the end, or up to now.
func (c Clock) Seconds(now time.Time) report.Seconds {
	if c.Phase != Ended {
		c.Enter(now, Ended)
	}
	s := func(p Phase) float64 { return c.Spent[p].Seconds() }
	return report.Seconds{Queued: s(Queued), Planning: s(Planning), Processing: s(Processing),
		Retrying: s(Retrying), Paused: s(Paused), Reconciling: s(Reconciling)}
}

// Clock returns the submission's time so far.
func (s *Submission) Clock() Clock {
	c := Clock{Phase: Queued, Since: s.Arrived}
	if !s.Began.IsZero() {
		c.Enter(s.Began, Planning)
	}
	if s.Cause != "" {
		c.Enter(s.Ended, Ended)
	}
	return c
}
