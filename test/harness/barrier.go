package harness

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
)

// Barrier holds the calls of a script, or of an observer, until a test lets them go.
type Barrier struct {
	tb      testing.TB
	arrived atomic.Int64
	open    chan struct{}
	opening sync.Once
}

// NewBarrier returns a closed barrier. The test's end opens it.
func NewBarrier(tb testing.TB) *Barrier { return &Barrier{tb: tb, open: make(chan struct{})} }

// Hold returns once the barrier is open.
func (b *Barrier) Hold() {
	b.arrived.Add(1)
	select {
	case <-b.open:
	case <-b.tb.Context().Done():
	}
}

// After returns a script that accepts every call, but holds those after the first n.
func (b *Barrier) After(n int) Script {
	return func(c Call) Reply {
		if c.Number > n {
			b.Hold()
		}
		return Reply{}
	}
}

// Await returns once n calls have reached the barrier.
func (b *Barrier) Await(n int) {
	b.tb.Helper()
	Eventually(b.tb, fmt.Sprintf("%d calls are held", n), func() bool { return b.arrived.Load() >= int64(n) })
}

// Open lets the held calls go, and all later ones.
func (b *Barrier) Open() { b.opening.Do(func() { close(b.open) }) }
