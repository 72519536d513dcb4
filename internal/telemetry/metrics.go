// Package telemetry owns Sluice's metrics, which are log lines in CloudWatch's
// embedded metric format.
package telemetry

import (
	"encoding/json"
	"io"
	"slices"
	"sync"
	"time"
)

// Namespace holds every metric. Its one dimension is Stack: jobs and batches
// are plain properties, since each value of a dimension is billed as a metric.
const Namespace = "Sluice"

// maxValues is the format's limit on the values of one metric in one line.
const maxValues = 100

// Metric is a name with its unit.
type Metric struct {
	Name string `json:"Name"`
	Unit string `json:"Unit"`
}

// The metrics. docs/operations.md says what each means.
var (
	Arrivals   = Metric{"Arrivals", "Count"}
	Rejections = Metric{"Rejections", "Count"}

	SinkCalls     = Metric{"SinkCalls", "Count"}
	SinkErrors    = Metric{"SinkErrors", "Count"}
	SinkThrottles = Metric{"SinkThrottles", "Count"}
	Retries       = Metric{"Retries", "Count"}
	CallSeconds   = Metric{"CallSeconds", "Seconds"}
	Saturation    = Metric{"DownstreamSaturation", "Percent"}

	ItemsDelivered = Metric{"ItemsDelivered", "Count"}
	ItemsDuplicate = Metric{"ItemsDuplicate", "Count"}
	ItemsPoisoned  = Metric{"ItemsPoisoned", "Count"}

	RetryAgeSeconds  = Metric{"RetryAgeSeconds", "Seconds"}
	QueuedAgeSeconds = Metric{"QueuedAgeSeconds", "Seconds"}
	PartitionSkew    = Metric{"PartitionSkew", "None"}
	Concurrency      = Metric{"Concurrency", "Count"}
	LeaseLosses      = Metric{"LeaseLosses", "Count"}
	LeaseTakeovers   = Metric{"LeaseTakeovers", "Count"}
	Restarts         = Metric{"Restarts", "Count"}
	CostUSD          = Metric{"CostUSD", "None"}

	BatchesCompleted     = Metric{"BatchesCompleted", "Count"}
	BatchesLate          = Metric{"BatchesLate", "Count"}
	CompletionSeconds    = Metric{"CompletionSeconds", "Seconds"}
	DeadlineSlackSeconds = Metric{"DeadlineSlackSeconds", "Seconds"}

	MonitorRuns          = Metric{"MonitorRuns", "Count"}
	BatchesActive        = Metric{"BatchesActive", "Count"}
	BatchesAtRisk        = Metric{"BatchesAtRisk", "Count"}
	BatchesPaused        = Metric{"BatchesPaused", "Count"}
	BatchesNeedingReview = Metric{"BatchesNeedingReview", "Count"}
	BatchesMismatched    = Metric{"BatchesMismatched", "Count"}
)

// Values are the metrics of one line.
type Values map[Metric][]float64

// Add adds to a metric that is a sum.
func (v Values) Add(m Metric, n float64) {
	if len(v[m]) == 0 {
		v[m] = []float64{0}
	}
	v[m][0] += n
}

// Observe adds a value to a metric that is a distribution.
func (v Values) Observe(m Metric, value float64) { v[m] = append(v[m], value) }

// Metrics writes lines of metrics. A nil *Metrics writes nothing.
type Metrics struct {
	mu    sync.Mutex
	out   io.Writer
	stack string
}

// New returns the metrics of a stack.
func New(out io.Writer, stack string) *Metrics { return &Metrics{out: out, stack: stack} }

// Emit writes one line. Job and batch may be empty.
func (m *Metrics) Emit(now time.Time, job, batch string, values Values) {
	if m == nil || len(values) == 0 {
		return
	}
	line := map[string]any{"Stack": m.stack}
	if job != "" {
		line["job"], line["batch"] = job, batch
	}
	metrics := make([]Metric, 0, len(values))
	for metric, v := range values {
		metrics = append(metrics, metric)
		if line[metric.Name] = v[0]; len(v) > 1 {
			line[metric.Name] = thin(v)
		}
	}
	line["_aws"] = map[string]any{"Timestamp": now.UnixMilli(), "CloudWatchMetrics": []any{
		map[string]any{"Namespace": Namespace, "Dimensions": [][]string{{"Stack"}}, "Metrics": metrics}}}
	m.mu.Lock()
	defer m.mu.Unlock()
	_ = json.NewEncoder(m.out).Encode(line) // a lost metric must not fail the work
}

// thin keeps evenly spaced quantiles of more values than a line can hold.
func thin(values []float64) []float64 {
	if len(values) <= maxValues {
		return values
	}
	slices.Sort(values)
	kept := make([]float64, maxValues)
	for i := range kept {
		kept[i] = values[(2*i+1)*len(values)/(2*maxValues)]
	}
	return kept
}
