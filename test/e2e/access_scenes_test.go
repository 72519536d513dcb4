package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/test/access"
	"github.com/sluice/sluice/test/harness"
)

// Between them, these scenes reach every branch that needs a permission. Each
// waits for the calls that would otherwise race with its end. What is done as
// "client" only sets the scene, and is held to no policy.

// submitted runs a job on some rows as the submitter, and returns the batch once it is planned.
func (s tapped) submitted(job, rows string, flags ...string) string {
	s.t.Helper()
	return s.as("submitter").Report(0, append([]string{"run", "--detach", job, harness.File(s.t, "rows.csv", rows)}, flags...)...).Batch
}

func (s tapped) everyKindOfInput() {
	submitter, source, rows := s.as("submitter"), s.versioned("source"), harness.Payouts(1, 2)
	sink := submitter.stored()
	job, scenes := sink.Job(), map[string]func(tapped){}
	for name, place := range map[string][2]string{"inbox": {s.Bucket, "inbox/" + sink.Name + "/"}, "uploads": {s.Bucket, "uploads/mine/"}, "source": {source, "out/"}} {
		scenes[name] = func(s tapped) {
			submitter, owner, folder := s.as("submitter"), s, "s3://"+place[0]+"/"+place[1]
			if name != "source" {
				owner = submitter
			}
			version := owner.put(place[0], place[1]+"a.csv", rows)
			s.settled(submitter.begin(fmt.Sprintf(`{"job": %q, "source": "%sa.csv", "version_id": %q}`, sink.Name, folder, *version)), report.Succeeded)
			for _, url := range []string{folder + "a.csv", folder} {
				s.settled(submitter.begin(fmt.Sprintf(`{"job": %q, "source": %q}`, sink.Name, url)), report.Succeeded)
				submitter.Run("run", job, url).Exits(0)
			}
		}
	}
	scenes["schedule"] = func(s tapped) {
		for n := range 3 {
			s.put(source, fmt.Sprintf("nightly/%d.csv", n), harness.Payouts(n, n))
			s.settled(s.begin(fmt.Sprintf(`{"job": %q, "prefix": "s3://%s/nightly/"}`, sink.Name, source)), report.Succeeded)
		}
	}
	scenes["rejections"] = func(s tapped) {
		// The monitor may announce a rejection first, so they go on until the function itself has.
		for _, caller := range []string{"start", "plan"} {
			tries := 0
			harness.Eventually(s.t, caller+" announces a rejection", func() bool {
				if tries++; caller == "start" {
					s.begin(fmt.Sprintf(`{"job": "unknown-%d", "source": "s3://%s/out/a.csv"}`, tries, source))
				} else { // with enough partitions that some have been written, and must be deleted
					s.as("submitter").Run("run", sink.Job("partition_items: 1"), harness.File(s.t, "long.csv", harness.Payouts(1, 70)), "--expect-count", "1").Exits(2)
				}
				return len(s.tap.Calls(func(c access.Call) bool { return c.Caller == caller && c.Operation == "PutEvents" })) > 0
			})
		}
		s.saw("plan", http.MethodDelete, "/snapshots/")
	}
	s.together(scenes)
}

// Each sink fails the worker and takes the item from the retry function.
func (s tapped) everyKindOfSink() {
	name, parameter := s.Name+"-sink", "/sluice/secrets/"+s.Name
	_, err := ssm.NewFromConfig(s.Config()).PutParameter(s.t.Context(), &ssm.PutParameterInput{Name: &parameter, Value: new("a-token"), Type: "SecureString"})
	harness.Must(s.t, err)
	defer s.tap.Intercept(func(c access.Call, w http.ResponseWriter) bool {
		var call struct {
			TableName, QueueURL string
			Items               [1]struct{ Key string }
		}
		_ = json.Unmarshal([]byte(c.Body), &call)
		switch {
		case !strings.Contains(c.URL.Path+call.TableName+call.QueueURL, name):
			return false
		case c.Caller == "worker":
			w.WriteHeader(http.StatusInternalServerError)
			return true
		case c.Service == "lambda":
			fmt.Fprintf(w, `{"results": [{"key": %q, "class": "success"}]}`, call.Items[0].Key)
		}
		return c.Service == "lambda"
	})()
	scenes := map[string]func(tapped){}
	for kind, sink := range map[string]string{
		"lambda":          "lambda: {function: " + name + "}",
		"dynamodb":        "dynamodb: {partition_key: id, table: " + s.table("sink") + "}",
		"sqs":             "sqs: {queue_url: '" + s.queue("sink") + "'}",
		"parameter":       "http: {url: $URL, auth: {bearer: {ssm: " + parameter + "}}}",
		"secrets manager": "http: {url: $URL, auth: {bearer: {secrets_manager: " + s.secret("key", "a-token") + "}}}",
	} {
		scenes[kind] = func(s tapped) {
			api := harness.NewSink(s.t, func(c harness.Call) harness.Reply {
				return harness.Reply{Status: map[int]int{1: http.StatusBadGateway}[c.Seen], Body: "{}"}
			})
			s.settled(s.submitted(api.Job("retry: {base: 10ms}", "sink: {keep_replies: true, "+sink+"}"), harness.Payouts(1, 1)), report.Succeeded)
		}
	}
	s.together(scenes)
}

func (s tapped) reviewAndSupersede() {
	reviewer := s.as("reviewer")
	sink := harness.NewSink(s.t, func(c harness.Call) harness.Reply {
		switch {
		case c.Record["id"] == "1" || c.Record["amount"] == "9.99":
			return harness.Reply{}
		case c.Record["id"] == "2" && c.Seen == 1:
			return harness.Reply{Status: http.StatusRequestTimeout}
		}
		return harness.Reply{Status: http.StatusUnprocessableEntity}
	})
	job := sink.Job("input: {id: id}", "retry: {base: 10ms}", "budgets: {cost_usd: 5}")
	first := s.submitted(job, harness.Payouts(1, 5))
	s.settled(first, report.NeedsReview)
	for _, who := range []string{"reader", "submitter", "reviewer"} {
		person := s.as(who)
		for _, args := range [][]string{{"list"}, {"slo"}, {"results", first}, {"report", first[:12]}, {"dlq", "list", first}} {
			person.Run(args...).Exits(0)
		}
		person.Run("status", first).Exits(3)
		key := strings.TrimPrefix(s.announced(first, "needs_review").Report, "s3://"+s.Bucket+"/")
		out, err := person.S3().GetObject(s.t.Context(), &s3.GetObjectInput{Bucket: &s.Bucket, Key: &key})
		harness.Must(s.t, err)
		harness.Must(s.t, out.Body.Close())
	}
	reviewer.Run("dlq", "discard", first, "--item", "3", "--reason", "a test").Exits(0)
	reviewer.Run("dlq", "redrive", first, "--item", "2").Exits(0)
	s.settled(first, report.NeedsReview)
	s.saw("monitor", "DeleteMessageBatch")
	s.saw("monitor", "ChangeMessageVisibilityBatch")

	// A corrected row takes its id over, and reconcile wakes the batch that had it.
	s.settled(s.submitted(job, "id,amount\n4,9.99\n"), report.Succeeded)
	s.saw("reconcile", "StartExecution", first)
	s.saw("reconcile", "PutItem", `"sweep"`)
	s.settled(first, report.NeedsReview)
	s.settled(s.submitted(job, "id,amount\n6,9.99\n", "--supersedes", first), report.Succeeded)
	s.Await(first, "its poison is discarded", func(r report.Report) bool { return r.Status == report.CompletedWithDiscards })
}

// Only while a batch runs does the reviewer send a redriven item's message.
func (s tapped) redriveInMidBatch() {
	barrier := harness.NewBarrier(s.t)
	sink := harness.NewSink(s.t, func(c harness.Call) harness.Reply {
		if c.Record["id"] == "2" {
			barrier.Hold()
		}
		return harness.Reply{Status: map[string]int{"1": http.StatusUnprocessableEntity}[c.Record["id"]]}
	})
	batch := s.submitted(sink.Job("partition_items: 1", "sink: {http: {url: $URL, timeout: 25s}}"), harness.Payouts(1, 2))
	s.Await(batch, "an item is poison", func(r report.Report) bool { return r.Items.Poison == 1 })
	s.as("reviewer").Run("dlq", "redrive", batch).Exits(0)
	barrier.Open()
	s.settled(batch, report.NeedsReview)
}

// parked submits rows whose ids another batch holds, and returns once they wait for them.
func (s tapped) parked(job, rows string) string {
	batch := s.submitted(job, rows)
	s.saw("worker", "TransactWriteItems", "item#"+batch)
	return batch
}

func (s tapped) anIDIsFreed() {
	failing := func(status int) harness.Script {
		return func(c harness.Call) harness.Reply {
			return harness.Reply{Status: map[string]int{"1.25": status}[c.Record["amount"]]}
		}
	}
	sink := harness.NewSink(s.t, failing(http.StatusRequestTimeout))
	job := sink.Job("input: {id: id}", "retry: {attempts: 100, max_delay: 1s}")
	s.saw("worker", "TransactWriteItems", "item#"+s.submitted(job, harness.Payouts(1, 1)))
	waiter := s.parked(job, "id,amount\n1,9.99\n")
	sink.Answer(failing(http.StatusUnprocessableEntity))
	s.settled(waiter, report.Succeeded)
}

// A cancelled batch's dead workers are fenced off by whoever wants their ids:
// reconcile for an item that waits, and the retry function for one that is redriven.
func (s tapped) anOwnerDies() {
	barrier, reviewer := harness.NewBarrier(s.t), s.as("reviewer")
	sink := harness.NewSink(s.t, barrier.After(0))
	job := sink.Job("input: {id: id}", "partition_items: 1", "lease: 2s", "sink: {http: {url: $URL, timeout: 25s}}")
	owner := s.submitted(job, harness.Payouts(1, 2))
	barrier.Await(2)
	s.tap.Intercept(func(c access.Call, w http.ResponseWriter) bool {
		dead := c.Caller == "worker" && c.Operation != "BatchGetItem" && strings.Contains(c.Body, "partition#"+owner)
		if dead {
			w.WriteHeader(http.StatusInternalServerError)
		}
		return dead
	})
	unsendable := s.submitted(sink.Job("input: {id: id}", `sink: {http: {url: $URL, json: {n: "{{id | boolean}}"}}}`), harness.Payouts(2, 2))
	waiter := s.parked(job, harness.Payouts(1, 1))
	s.settled(unsendable, report.NeedsReview)
	reviewer.Run("cancel", owner).Exits(0)
	barrier.Open()
	s.settled(waiter, report.NeedsReview)
	s.saw("reconcile", "PutItem", "partition#"+owner)
	reviewer.Run("resume", unsendable, "--job", job).Exits(0)
	reviewer.Run("dlq", "redrive", unsendable).Exits(0)
	s.saw("retry", "PutItem", "partition#"+owner)
	reviewer.Run("dlq", "redrive", waiter).Exits(0)
	s.settled(waiter, report.Succeeded)
	s.settled(unsendable, report.NeedsReview)
}

func (s tapped) executionsDie() {
	planning, sending, reviewer := harness.NewBarrier(s.t), harness.NewBarrier(s.t), s.as("reviewer")
	sink := harness.NewSink(s.t, sending.After(0))
	s.Run("job", "put", sink.Job("sink: {http: {url: $URL, timeout: 25s}}")).Exits(0)
	defer s.tap.Intercept(func(c access.Call, _ http.ResponseWriter) bool {
		if c.Caller == "plan" && strings.HasSuffix(c.URL.Path, "/doomed.csv") {
			planning.Hold()
		}
		return false
	})()
	submission := s.begin(fmt.Sprintf(`{"job": %q, "source": %q}`, sink.Name, s.Upload("uploads/doomed.csv", harness.Payouts(1, 1))))
	stop := func(epoch int) {
		_, err := s.SFN().StopExecution(s.t.Context(), &sfn.StopExecutionInput{ExecutionArn: new(access.ARN("states", fmt.Sprintf("execution:%s:plan-%s-%d", s.Name, submission, epoch)))})
		harness.Must(s.t, err)
	}
	planning.Await(1)
	stop(1)
	planning.Await(2)
	planning.Open()
	sending.Await(1)
	batch := s.Await(submission, "it is a batch", func(r report.Report) bool { return r.Status == report.Running }).Batch
	stop(2)
	s.saw("monitor", "StartExecution", batch+"-2")
	sending.Open()
	s.settled(batch, report.Succeeded)

	// No execution is left to announce this cancel, so the monitor does.
	trial := s.submitted(sink.Job(), harness.Payouts(2, 4), "--limit", "1")
	s.settled(trial, report.Paused)
	reviewer.Run("pause", trial).Exits(0)
	s.saw("reconcile", "PutEvents")
	reviewer.Run("cancel", trial).Exits(0)
	s.announced(trial, "cancelled")
	s.saw("monitor", "PutEvents")
}

// S3 answers one caller's reads of one batch's snapshot as it would had that been deleted.
func (s tapped) snapshotsAreLost() {
	scenes := map[string]func(tapped){}
	for _, who := range []string{"admit", "worker", "retry", "reconcile"} {
		scenes[who] = func(s tapped) {
			sink := harness.NewSink(s.t, func(harness.Call) harness.Reply {
				return harness.Reply{Status: map[bool]int{true: http.StatusBadGateway}[who == "retry"]}
			})
			var snapshot atomic.Value
			var losers sync.Map
			losers.Store(who, true)
			defer s.tap.Intercept(func(c access.Call, w http.ResponseWriter) bool {
				if c.Method == http.MethodPut && strings.Contains(c.Body, "lost-by-"+who) && c.Caller == "plan" {
					snapshot.Store(strings.Split(c.URL.Path, "/")[3])
				}
				id, known := snapshot.Load().(string)
				_, loses := losers.Load(c.Caller)
				if !known || !loses || c.Method != http.MethodGet || !strings.Contains(c.URL.Path, "/snapshots/"+id) {
					return false
				}
				w.WriteHeader(http.StatusNotFound)
				return true
			})()
			batch := s.submitted(sink.Job("retry: {base: 10ms}"), "id,note\n1,lost-by-"+who+"\n")
			s.settled(batch, report.Mismatch)
			s.announced(batch, "mismatch")
			if who == "admit" {
				for _, person := range []string{"reader", "submitter", "reviewer"} {
					losers.Store(person, true)
					s.as(person).Run("results", batch).Exits(1).Says("missing or altered")
				}
			}
		}
	}
	s.together(scenes)
}
