//go:build unix

package local_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	runtime "github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sluice/sluice/internal/local"
)

// The test binary plays three parts: the tests, a function, and a program that runs a stack.
func TestMain(m *testing.M) {
	switch {
	case len(os.Args) == 3 && os.Args[1] == "function":
		runtime.Start(standIn(os.Args[2]))
	case len(os.Args) == 2 && os.Args[1] == "parent":
		runParent()
	default:
		os.Exit(m.Run())
	}
}

// order is the part of an event that a stand-in acts on.
type order struct {
	Do      string              `json:"do,omitempty"`
	Next    string              `json:"next,omitempty"`
	Results []map[string]string `json:"results,omitempty"`
	Records []events.SQSMessage `json:"Records,omitempty"`
}

// self is what a stand-in says of itself.
type self struct {
	PID      int
	Env      []string
	Deadline time.Time
}

// standIn prints "<function> <event>" and then does as the event says.
func standIn(function string) func(context.Context, json.RawMessage) (any, error) {
	return func(ctx context.Context, event json.RawMessage) (any, error) {
		fmt.Printf("%s ", function)
		fmt.Printf("%s\n", event)
		var o order
		if err := json.Unmarshal(event, &o); err != nil {
			return nil, err
		}
		switch {
		case o.Do == "fail":
			return nil, errors.New("as ordered")
		case o.Do == "panic":
			panic("as ordered")
		case o.Do == "die":
			return nil, syscall.Kill(os.Getpid(), syscall.SIGKILL)
		case o.Do == "freeze":
			_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
			time.Sleep(time.Hour)
		case o.Records != nil:
			return failPoison(ctx, o.Records)
		case o.Next == "plan":
			return order{Next: "admit"}, nil
		case o.Next == "admit":
			return map[string]any{"next": "work", "concurrency": 2, "tasks": []order{{Do: "work"}, {Do: "work"}}}, nil
		case o.Do == "work":
			return map[string]string{"ended": "done"}, nil
		case o.Results != nil:
			return order{Next: "complete", Results: o.Results}, nil
		}
		deadline, _ := ctx.Deadline()
		return self{PID: os.Getpid(), Env: os.Environ(), Deadline: deadline}, nil
	}
}

func failPoison(ctx context.Context, messages []events.SQSMessage) (response events.SQSEventResponse, err error) {
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return response, err
	}
	for _, m := range messages {
		if m.Body != "poison" {
			continue
		}
		response.BatchItemFailures = append(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: m.MessageId})
		if _, err := sqs.NewFromConfig(cfg).ChangeMessageVisibility(ctx, &sqs.ChangeMessageVisibilityInput{
			QueueUrl: aws.String(os.Getenv("SLUICE_RETRY_QUEUE")), ReceiptHandle: &m.ReceiptHandle,
		}); err != nil {
			return response, err
		}
	}
	return response, nil
}

// fixture is a stack of stand-ins, and the lines that they print.
type fixture struct {
	*local.Stack
	t     *testing.T
	lines chan string
}

var stacks atomic.Int32

func stackName() string { return fmt.Sprintf("test%d", stacks.Add(1)) }

func start(t *testing.T, o local.Options) *fixture {
	t.Helper()
	f := &fixture{t: t, lines: make(chan string, 10000)}
	o.Stack, o.Command, o.Log = stackName(), []string{os.Args[0], "function"}, f
	if o.Parameters == nil {
		o.Parameters = map[string]string{}
	}
	if o.Parameters["MonitorSchedule"] == "" {
		o.Parameters["MonitorSchedule"] = "rate(1 day)"
	}
	f.Stack = must(local.Start(t.Context(), o))(t)
	t.Cleanup(func() {
		if err := f.Close(); err != nil {
			t.Error(err)
		}
	})
	return f
}

func (f *fixture) Write(line []byte) (int, error) {
	if strings.IndexByte(string(line), '\n') != len(line)-1 {
		f.t.Errorf("the log was given %q, which is not one whole line", line)
	}
	f.lines <- string(line)
	return len(line), nil
}

// event waits for the next event that a function is given.
func (f *fixture) event(function string) string {
	f.t.Helper()
	for {
		select {
		case line := <-f.lines:
			if event, ok := strings.CutPrefix(line, function+" "); ok {
				return strings.TrimSpace(event)
			}
		case <-time.After(patience):
			f.t.Fatalf("%s was not invoked", function)
		}
	}
}

func invoke(ctx context.Context, s *local.Stack, function, do string) (*lambda.InvokeOutput, error) {
	return lambda.NewFromConfig(s.Config()).Invoke(ctx, &lambda.InvokeInput{
		FunctionName: aws.String(s.FunctionName(function)), Payload: fmt.Appendf(nil, `{"do":%q}`, do),
	})
}

func (f *fixture) self(function string) (s self) {
	f.t.Helper()
	out := must(invoke(f.t.Context(), f.Stack, function, "describe"))(f.t)
	if err := json.Unmarshal(out.Payload, &s); err != nil || out.FunctionError != nil {
		f.t.Fatalf("%s replied %s", function, out.Payload)
	}
	return s
}

// receive waits for a message on one of the stack's queues.
func (f *fixture) receive(queue string) (body string) {
	f.t.Helper()
	client := sqs.NewFromConfig(f.Config())
	url := must(client.GetQueueUrl(f.t.Context(), &sqs.GetQueueUrlInput{QueueName: aws.String(f.Name + "-" + queue)}))(f.t).QueueUrl
	eventually(f.t, "a message on "+queue, func() bool {
		for _, m := range must(client.ReceiveMessage(f.t.Context(), &sqs.ReceiveMessageInput{QueueUrl: url}))(f.t).Messages {
			body = *m.Body
		}
		return body != ""
	})
	return body
}

// patience bounds a wait so that a failing test ends. No test depends on it to pass.
const patience = time.Minute

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func firstLine(t *testing.T, r io.Reader) string {
	t.Helper()
	return must(bufio.NewReader(r).ReadString('\n'))(t)
}
