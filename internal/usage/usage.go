// Package usage owns what a batch consumes: counts of billed requests, their
// price, and the distribution of call durations.
package usage

import (
	"context"
	"sync"
)

// List prices in us-east-1, in USD, before free tiers. Storage, logs and data
// transfer are left out.
const (
	priceWriteUnit  = 0.625 / 1e6
	priceReadUnit   = 0.125 / 1e6
	priceS3Write    = 0.005 / 1e3
	priceS3Read     = 0.0004 / 1e3
	priceSQSRequest = 0.40 / 1e6
	priceInvocation = 0.20 / 1e6
	priceGBSecond   = 0.0000133334 // arm64
	priceTransition = 0.025 / 1e3
)

// Usage is stored in most ledger records, whose size is billed, hence the short names.
type Usage struct {
	SinkCalls   int64 `json:"calls,omitempty"`
	WriteUnits  int64 `json:"wu,omitempty"`
	ReadUnits   int64 `json:"ru,omitempty"`
	S3Writes    int64 `json:"s3w,omitempty"`
	S3Reads     int64 `json:"s3r,omitempty"`
	SQSRequests int64 `json:"sqs,omitempty"`
	Invocations int64 `json:"inv,omitempty"`
	// MBMillis is function memory in MB times running time in milliseconds.
	MBMillis    int64 `json:"mbms,omitempty"`
	Transitions int64 `json:"sfn,omitempty"`
	// SinkNanoUSD is what the downstreams charged, at the price in force for each call.
	SinkNanoUSD int64 `json:"fee,omitempty"`
}

// Add adds v to u.
func (u *Usage) Add(v Usage) {
	u.SinkCalls += v.SinkCalls
	u.WriteUnits += v.WriteUnits
	u.ReadUnits += v.ReadUnits
	u.S3Writes += v.S3Writes
	u.S3Reads += v.S3Reads
	u.SQSRequests += v.SQSRequests
	u.Invocations += v.Invocations
	u.MBMillis += v.MBMillis
	u.Transitions += v.Transitions
	u.SinkNanoUSD += v.SinkNanoUSD
}

// GBSeconds is the function time as Lambda bills it.
func (u Usage) GBSeconds() float64 { return float64(u.MBMillis) / 1024 / 1000 }

// CostUSD is an estimate, which is why it may be a float.
func (u Usage) CostUSD() float64 {
	return float64(u.WriteUnits)*priceWriteUnit + float64(u.ReadUnits)*priceReadUnit +
		float64(u.S3Writes)*priceS3Write + float64(u.S3Reads)*priceS3Read +
		float64(u.SQSRequests)*priceSQSRequest + float64(u.Invocations)*priceInvocation +
		u.GBSeconds()*priceGBSecond + float64(u.Transitions)*priceTransition + float64(u.SinkNanoUSD)/1e9
}

// Meter collects one invocation's usage until a ledger write books it. It
// travels in the context, so that the code that makes a request counts it.
type Meter struct {
	mu       sync.Mutex
	unbooked Usage
	total    Usage
	// elapsed returns the function time used since it was last called.
	elapsed func() (mbMillis int64)
}

type meterKey struct{}

// WithMeter starts counting an invocation.
func WithMeter(ctx context.Context, elapsed func() (mbMillis int64)) (context.Context, *Meter) {
	m := &Meter{elapsed: elapsed}
	m.Add(Usage{Invocations: 1})
	return context.WithValue(ctx, meterKey{}, m), m
}

// Count adds u to the context's meter, if it has one.
func Count(ctx context.Context, u Usage) {
	if m, ok := ctx.Value(meterKey{}).(*Meter); ok {
		m.Add(u)
	}
}

// Add counts u.
func (m *Meter) Add(u Usage) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.add(u)
}

func (m *Meter) add(u Usage) {
	m.unbooked.Add(u)
	m.total.Add(u)
}

// Take returns what has been counted since the last Take.
func (m *Meter) Take() Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.add(Usage{MBMillis: m.elapsed()})
	u := m.unbooked
	m.unbooked = Usage{}
	return u
}

// Total returns all that the invocation has used.
func (m *Meter) Total() Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.add(Usage{MBMillis: m.elapsed()})
	return m.total
}

// Unmetered returns a context in which nothing is counted.
func Unmetered(ctx context.Context) context.Context { return context.WithValue(ctx, meterKey{}, nil) }
