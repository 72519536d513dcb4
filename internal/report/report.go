// Package report owns what Sluice tells people about a batch: the JSON report,
// whose names are for ever, and its renderings.
package report

import (
	"time"

	"github.com/sluice/sluice/internal/money"
)

// Status is where a batch or a submission stands.
type Status string

// The statuses.
const (
	Planning              Status = "planning"
	Queued                Status = "queued"
	Running               Status = "running"
	Paused                Status = "paused"
	NeedsReview           Status = "needs_review"
	Succeeded             Status = "succeeded"
	CompletedWithDiscards Status = "completed_with_discards"
	Mismatch              Status = "mismatch"
	Rejected              Status = "rejected"
	Cancelled             Status = "cancelled"
)

// Active reports whether work goes on without a person.
func (s Status) Active() bool { return s == Planning || s == Queued || s == Running }

// Complete reports whether reconcile has accounted for every item.
func (s Status) Complete() bool { return s == Succeeded || s == CompletedWithDiscards }

// Final reports whether the status can never change again.
func (s Status) Final() bool { return s.Complete() || s == Rejected || s == Cancelled }

// Cause is a report's reason as a word that a program can test.
type Cause string

// Causes of a pause.
const (
	CauseOperator     Cause = "operator"
	CauseLimit        Cause = "limit"
	CauseUnauthorized Cause = "unauthorized"
	CausePoison       Cause = "poison_budget"
	CauseMemory       Cause = "memory_budget"
	CauseCost         Cause = "cost_budget"
	CauseOutage       Cause = "outage"    // also of a running batch whose breaker is open
	CauseThrottled    Cause = "throttled" // also of a running batch that waits out a hint
	CauseBlocked      Cause = "blocked"   // only items that wait on a stopped batch remain
	CauseFailing      Cause = "failing"   // executions keep dying without progress
)

// Causes of a wait that ends by itself.
const (
	CauseRetryQueue Cause = "retry_queue"
	CauseQuota      Cause = "quota"
	CauseCapacity   Cause = "capacity"
)

// Causes of a rejection.
const (
	CauseUnknownJob   Cause = "unknown_job"
	CauseMissingInput Cause = "missing_input"
	CauseBadInput     Cause = "bad_input"
	CauseExpectation  Cause = "expectation"
	CauseJobChanged   Cause = "job_changed"
	CauseSupersedes   Cause = "supersedes"
)

// Report is one batch, or one submission that has not become a batch.
type Report struct {
	// Batch is the submission's id until planning ends, and stays so if it is rejected.
	Batch         string `json:"batch"`
	Job           string `json:"job"`
	Source        string `json:"source"`
	SourceBytes   int64  `json:"source_bytes"`
	ContentSHA256 string `json:"content_sha256"`
	Cohort        string `json:"cohort,omitempty"`
	// Status is empty in a dry run.
	Status Status `json:"status,omitempty"`
	Reason string `json:"reason"`
	Cause  Cause  `json:"cause,omitempty"`
	// BlockedBy is the stopped batch that a batch paused as blocked waits on.
	BlockedBy string `json:"blocked_by,omitempty"`
	// Joined is set when the submission asked about found this batch already there.
	Joined bool `json:"joined,omitempty"`
	// Draining is set while workers of a stopped batch finish their last calls.
	Draining bool `json:"draining,omitempty"`

	Items         Items            `json:"items"`
	Amounts       []Amounts        `json:"amounts"`
	PoisonByClass map[string]int64 `json:"poison_by_class"`
	Partitions    Partitions       `json:"partitions"`
	Capacity      Capacity         `json:"capacity"`
	SLO           SLO              `json:"slo"`
	Usage         Usage            `json:"usage"`
	// Durations are those of the calls, in seconds.
	Durations Quantiles `json:"durations"`
}

// Settled reports whether nothing more will happen unattended.
func (r Report) Settled() bool { return !r.Status.Active() && !r.Draining }

// Items counts a batch's items. The other six add up to Total.
type Items struct {
	Total     int64 `json:"total"`
	Pending   int64 `json:"pending"`
	Delivered int64 `json:"delivered"`
	Duplicate int64 `json:"duplicate"`
	Retrying  int64 `json:"retrying"`
	Poison    int64 `json:"poison"`
	Discarded int64 `json:"discarded"`
}

// Amounts is Items for the money in one currency.
type Amounts struct {
	Currency  *string      `json:"currency"`
	Total     money.Amount `json:"total"`
	Pending   money.Amount `json:"pending"`
	Delivered money.Amount `json:"delivered"`
	Duplicate money.Amount `json:"duplicate"`
	Retrying  money.Amount `json:"retrying"`
	Poison    money.Amount `json:"poison"`
	Discarded money.Amount `json:"discarded"`
}

// Partitions says how the batch is cut up.
type Partitions struct {
	Count int `json:"count"`
	Done  int `json:"done"`
	// Skew is the planned cost of the costliest partition over the mean.
	Skew float64 `json:"skew"`
}

// Capacity is the plan. Rates are items a second.
type Capacity struct {
	RequiredRate float64 `json:"required_rate"`
	AllowedRate  float64 `json:"allowed_rate"`
	// BoundBy is a downstream's name, or checkpoint_items, memory_mb or cost_usd.
	BoundBy string `json:"bound_by"`
	// Limit is the setting that binds: rate, in_flight, quota, checkpoint_items, memory_mb or cost_usd.
	Limit    string `json:"limit"`
	Feasible bool   `json:"feasible"`
	// Advice says what would make an infeasible plan feasible.
	Advice string `json:"advice,omitempty"`
	// Headroom is the fraction added to the required rate for variance and recovery.
	Headroom float64 `json:"headroom"`
	// CallSeconds is the mean length of a call that the plan counts on.
	CallSeconds float64 `json:"call_seconds"`
	// MeasuredFrom is how many earlier batches gave those two; 0 means assumed.
	MeasuredFrom     int    `json:"measured_from"`
	EstimatedCostUSD string `json:"estimated_cost_usd"`
}

// SLO is completion against the deadline.
type SLO struct {
	Arrived         time.Time  `json:"arrived"`
	Deadline        time.Time  `json:"deadline"`
	Finished        *time.Time `json:"finished"`
	ProjectedFinish *time.Time `json:"projected_finish"`
	AtRisk          bool       `json:"at_risk"`
	// Met is null while the batch is incomplete and the deadline is ahead.
	Met     *bool   `json:"met"`
	Seconds Seconds `json:"seconds"`
}

// Seconds splits the time from arrival to the finish, or to now.
type Seconds struct {
	Queued     float64 `json:"queued"`
	Planning   float64 `json:"planning"`
	Processing float64 `json:"processing"`
	Retrying   float64 `json:"retrying"`
	// Paused includes time spent waiting for review.
	Paused      float64 `json:"paused"`
	Reconciling float64 `json:"reconciling"`
}

// Usage is what the batch has used, as its functions counted it.
type Usage struct {
	SinkCalls          int64   `json:"sink_calls"`
	LeaseTakeovers     int64   `json:"lease_takeovers"`
	DynamoDBWriteUnits int64   `json:"dynamodb_write_units"`
	DynamoDBReadUnits  int64   `json:"dynamodb_read_units"`
	S3Writes           int64   `json:"s3_writes"`
	S3Reads            int64   `json:"s3_reads"`
	SQSRequests        int64   `json:"sqs_requests"`
	LambdaInvocations  int64   `json:"lambda_invocations"`
	LambdaGBSeconds    float64 `json:"lambda_gb_seconds"`
	StateTransitions   int64   `json:"state_transitions"`
	CostUSD            string  `json:"cost_usd"`
}

// Quantiles summarises a distribution, to within 1%.
type Quantiles struct {
	Count int64   `json:"count"`
	P50   float64 `json:"p50"`
	P90   float64 `json:"p90"`
	P99   float64 `json:"p99"`
	Max   float64 `json:"max"`
}
