//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/rules/batch"
	"github.com/sluice/sluice/test/harness"
)

const (
	crashRows    = 300
	crashTotal   = "45225.00"
	crashWorkers = 3
	crashWindow  = 20
)

// midBatch is a batch on a stack of its own, each of whose workers has passed a
// checkpoint and has a window of calls held at the sink.
type midBatch struct {
	stack   *harness.Stack
	sink    *harness.Sink
	barrier *harness.Barrier
	id      string
}

func startMidBatch(t *testing.T, lines ...string) midBatch {
	t.Parallel()
	m := midBatch{stack: harness.NewStack(t, harness.Options{}), barrier: harness.NewBarrier(t)}
	m.sink = harness.NewSink(t, func(c harness.Call) harness.Reply {
		if (id(c)-1)%(crashRows/crashWorkers) >= 49 {
			m.barrier.Hold()
		}
		return harness.Reply{}
	})
	// A worker asks for a share by the items that it has at hand. in_flight has room for the successors'
	// shares too, so they need not wait a sink timeout for dead workers' shares to end.
	job := m.sink.Job(append(lines, "lease: 2s", fmt.Sprint("partition_items: ", crashRows/crashWorkers),
		fmt.Sprint("checkpoint_items: ", crashWindow),
		"budgets: {downstreams: {name: api, in_flight: 2000}}")...)
	m.id = m.stack.Report(0, "run", "--detach", job, payouts(t, crashRows)).Batch
	m.awaitRows(t, 49, crashWindow)
	return m
}

// awaitRows returns once the sink has had a call for n rows of each partition, from a position on.
func (m midBatch) awaitRows(t *testing.T, from, n int) {
	t.Helper()
	for partition := range crashWorkers {
		for position := from; position < from+n; position++ {
			row := fmt.Sprint(partition*crashRows/crashWorkers + position + 1)
			harness.Eventually(t, "row "+row+" has had a call", func() bool { return len(m.sink.CallsFor(row)) > 0 })
		}
	}
}

func (m midBatch) succeeds(t *testing.T) report.Report {
	t.Helper()
	r := m.stack.Report(0, "wait", m.id)
	m.sink.HasPayouts(1, crashRows)
	hasItems(t, r, report.Items{Total: crashRows, Delivered: crashRows})
	if sum := m.sink.Sum("amount"); sum != crashTotal || r.Amounts[0].Delivered.String() != crashTotal {
		t.Errorf("the sink has %s, and the report %+v", sum, r.Amounts)
	}
	if faults := faultsOf(r); m.sink.Repeats() > faults*crashWindow {
		t.Errorf("%d faults caused %d repeats", faults, m.sink.Repeats())
	}
	return r
}

// faultsOf counts one fault for each worker. A loaded machine can lose a lease
// unasked, which is one more, but the report is believed only so far.
func faultsOf(r report.Report) int {
	return min(max(crashWorkers, int(r.Usage.LeaseTakeovers)), 2*crashWorkers)
}

func TestKilledWorkersAreTakenOver(t *testing.T) {
	m := startMidBatch(t, byID)
	m.stack.Signal("worker", syscall.SIGKILL)
	m.barrier.Open()
	r := m.succeeds(t)
	if calls := m.sink.CallsFor("50"); r.Usage.LeaseTakeovers < crashWorkers || len(calls) < 2 || calls[1].Fence <= calls[0].Fence {
		t.Errorf("after %d takeovers, a held row has had calls %+v", r.Usage.LeaseTakeovers, calls)
	}
}

func TestWorkersFrozenPastTheirLeaseGoOn(t *testing.T) {
	m := startMidBatch(t, "input: {amount: amount}")
	thaw, ledger := m.stack.Freeze("worker"), m.stack.Client().Env.Ledger
	m.barrier.Open()
	for index := range crashWorkers {
		harness.Eventually(t, "the lease has expired", func() bool {
			p := &batch.Partition{Batch: m.id, Index: index}
			harness.Must(t, ledger.Load(t.Context(), p))
			return !p.Leased(time.Now())
		})
	}
	thaw()
	m.succeeds(t)
}

func TestFrozenWorkersThatWereReplacedCommitNothing(t *testing.T) {
	m := startMidBatch(t, "input: {amount: amount}")
	thaw, successors := m.stack.Freeze("worker"), harness.NewBarrier(t)
	m.sink.Answer(func(c harness.Call) harness.Reply {
		if (id(c)-1)%(crashRows/crashWorkers) >= 90 {
			successors.Hold()
		}
		return harness.Reply{}
	})
	m.barrier.Open()
	m.awaitRows(t, 90, 10)
	thaw()
	harness.Eventually(t, "the thawed workers find their leases lost",
		func() bool { return strings.Count(m.stack.Log(), `"ended":"lost"`) >= crashWorkers })
	successors.Open()
	m.succeeds(t)
	for _, c := range m.sink.Calls() {
		if position := (id(c) - 1) % (crashRows / crashWorkers); c.Fence == 1 && position >= 49+crashWindow {
			t.Errorf("a replaced worker sent row %d, which is past its window", id(c))
		}
	}
}

func TestAtMostOnceRepeatsNothingAndDoubtsWhatItMust(t *testing.T) {
	m := startMidBatch(t, "input: {amount: amount}", "delivery: at-most-once")
	m.stack.Signal("worker", syscall.SIGKILL)
	m.barrier.Open()
	r := m.stack.Report(3, "wait", m.id)
	if doubted := r.PoisonByClass["in_doubt"]; doubted != r.Items.Poison || doubted < crashWorkers ||
		int(doubted) > faultsOf(r)*crashWindow {
		t.Errorf("after %d takeovers the batch has %+v, of which %v", r.Usage.LeaseTakeovers, r.Items, r.PoisonByClass)
	}
	arrived := map[string]int{}
	for _, c := range m.sink.Calls() {
		arrived[c.Key]++
	}
	all := results(t, m.stack, m.id)
	for _, result := range all {
		if n := arrived[result.Key]; n > 1 || result.Class != "in_doubt" && (n == 0 || result.State != "delivered") {
			t.Errorf("item %d arrived %d times, and is %s %s", result.Item, n, result.State, result.Class)
		}
	}
	if len(all) != crashRows {
		t.Errorf("there are %d results", len(all))
	}
}

func TestExecutionStoppedFromOutsideIsRestarted(t *testing.T) {
	m := startMidBatch(t, byID)
	stopExecutions(t, m.stack)
	ledger := m.stack.Client().Env.Ledger
	harness.Eventually(t, "the monitor starts a new epoch", func() bool {
		b, err := ledger.Batch(t.Context(), m.id)
		return err == nil && b.Epoch > 1
	})
	m.barrier.Open()
	m.succeeds(t)
	hasHistory(t, m.stack, m.id, "submitted", "restarted", "succeeded")
}
