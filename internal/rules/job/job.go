// Package job defines the job file: its fields, defaults and validation. A job's
// JSON form is stored in the ledger, so a field's name is for ever.
package job

import "time"

// Job is a named recipe, with every default filled in.
type Job struct {
	Name     string   `json:"name"`
	Input    Input    `json:"input"`
	Sink     Sink     `json:"sink"`
	Delivery Delivery `json:"delivery"`
	Deadline Deadline `json:"deadline"`
	Late     Late     `json:"late,omitempty"`
	// Hours are when calls may start; nil is always.
	Hours *OpenHours `json:"window,omitempty"`
	// Share weighs this job's batches against others on a contended downstream.
	Share float64 `json:"share"`
	// Workers is the upper bound on the Map's MaxConcurrency: 1 to 40.
	Workers int `json:"workers"`
	// PartitionItems is the most items in a partition; 0 derives it from the input's size.
	PartitionItems int `json:"partition_items,omitempty"`
	// Lease is how long a dead worker keeps its partition from others.
	Lease Duration `json:"lease"`
	// CheckpointItems is the most items sent again per crashed worker.
	CheckpointItems int     `json:"checkpoint_items"`
	Retry           Retry   `json:"retry"`
	Budgets         Budgets `json:"budgets"`

	Limits   Limits   `json:"limits,omitzero"`
	Approval Approval `json:"approval,omitempty"`

	Statement *Statement `json:"statement,omitempty"`
}

// Delivery says what happens to an item that may have been applied.
type Delivery string

// The delivery modes.
const (
	AtLeastOnce Delivery = "at-least-once" // sent again under the same key
	AtMostOnce  Delivery = "at-most-once"  // left in doubt for a reviewer
)

// Retry caps the attempts at one item.
type Retry struct {
	Attempts   int      `json:"attempts"`
	Base       Duration `json:"base"`
	MaxDelay   Duration `json:"max_delay"`
	MaxElapsed Duration `json:"max_elapsed"`
	// Jitter is the fraction of each delay that is random: 0 to 1.
	Jitter float64 `json:"jitter"`
	// MaxOutage is how long an open breaker probes before the batch pauses.
	MaxOutage Duration `json:"max_outage"`
}

// Budgets are the limits that a batch stays inside.
type Budgets struct {
	Downstreams []Downstream `json:"downstreams"`
	// RetryQueue is the most items waiting to be retried before new ones wait.
	RetryQueue int64 `json:"retry_queue"`
	// Poison is the most poison items before the batch pauses.
	Poison Allowance `json:"poison"`
	// MemoryMB is the most memory that one worker may need.
	MemoryMB int `json:"memory_mb"`
	// CostUSD is the most that a batch may cost; 0 is no limit.
	CostUSD float64 `json:"cost_usd,omitempty"`
}

// Downstream is a named capacity, shared by every batch that names it.
type Downstream struct {
	Name        string `json:"name"`
	Rate        Rate   `json:"rate,omitzero"`
	InFlight    int    `json:"in_flight"`
	MinInFlight int    `json:"min_in_flight"`
	// Quota counts calls in fixed UTC windows.
	Quota Rate `json:"quota,omitzero"`
	// CostPerCallUSD is what the downstream charges. It counts against cost_usd.
	CostPerCallUSD float64 `json:"cost_per_call_usd,omitempty"`
}

// Heartbeat is the longest that a worker goes without renewing its lease.
func (j *Job) Heartbeat() time.Duration { return j.Lease.D() / 4 }

// Window is the most items that a worker's crash may leave uncertain. Under at-most-once
// each is then for a person to look up, so it is no more than keeps the calls flowing.
func (j *Job) Window() int {
	window := j.CheckpointItems
	if j.Delivery == AtMostOnce {
		for _, d := range j.Budgets.Downstreams {
			window = min(window, 2*d.InFlight*j.Sink.ItemsPerCall())
		}
	}
	return window
}
