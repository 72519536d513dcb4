package app

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"sync"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-lambda-go/lambdacontext"
	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/sluice/sluice/internal/admit"
	"github.com/sluice/sluice/internal/deps"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/monitor"
	"github.com/sluice/sluice/internal/planner"
	"github.com/sluice/sluice/internal/queue"
	"github.com/sluice/sluice/internal/reconcile"
	"github.com/sluice/sluice/internal/retrier"
	"github.com/sluice/sluice/internal/sink"
	"github.com/sluice/sluice/internal/sink/sinks"
	"github.com/sluice/sluice/internal/starter"
	"github.com/sluice/sluice/internal/telemetry"
	"github.com/sluice/sluice/internal/worker"
	"github.com/sluice/sluice/internal/workflow"
)

// Main is the whole of a deployed function.
func Main(name string) {
	if err := Serve(name); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// oneCoreMB is the memory with which Lambda grants one whole core.
const oneCoreMB = 1769

// Serve runs the named function on the Lambda runtime. It returns only if it cannot start.
func Serve(name string) error {
	cfg, err := LoadConfig(context.Background())
	if err != nil {
		return err
	}
	env, _, err := newEnv(steady(impatient(cfg)), os.Getenv)
	if err != nil {
		return err
	}
	env.Log = slog.New(slog.NewJSONHandler(os.Stdout, nil)).With("function", name)
	env.Metrics = telemetry.New(os.Stdout, env.Stack)
	env.FunctionMB = lambdacontext.MemoryLimitInMB
	env.OpenSink = sinkCache(steady(cfg))
	handler, known := handlers(env)[name]
	if !known {
		return fmt.Errorf("there is no function %q", name)
	}
	// A soft limit: the collector works harder near it, where it would otherwise let garbage double the heap.
	debug.SetMemoryLimit(max(int64(env.FunctionMB)<<20/2, 64<<20))
	if env.FunctionMB < oneCoreMB {
		// Lambda shows two cores whatever it grants, and a second scheduler thread would only spin.
		runtime.GOMAXPROCS(1)
	}
	if name == "worker" {
		// With a few MB live, the collector would run dozens of times a second. Memory
		// that is never touched counts towards its next run, but is not resident.
		defer runtime.KeepAlive(make([]byte, 8<<20))
	}
	lambda.Start(handler)
	return nil
}

func handlers(env *deps.Env) map[string]any {
	step := func(run func(context.Context, *deps.Env, workflow.Cursor) (workflow.Cursor, error)) any {
		return func(ctx context.Context, c workflow.Cursor) (workflow.Cursor, error) { return run(ctx, env, c) }
	}
	return map[string]any{
		"plan":      step(planner.Run),
		"admit":     step(admit.Run),
		"reconcile": step(reconcile.Run),
		"monitor":   func(ctx context.Context) error { return monitor.Run(ctx, env) },
		"start": func(ctx context.Context, event json.RawMessage) (starter.Reply, error) {
			return starter.Run(ctx, env, event)
		},
		"worker": func(ctx context.Context, task workflow.Task) (workflow.Result, error) {
			deadline, _ := ctx.Deadline()
			return worker.Run(ctx, env, task, deadline)
		},
		"retry": func(ctx context.Context, event events.SQSEvent) (events.SQSEventResponse, error) {
			deliveries := make([]queue.Delivery, len(event.Records))
			for i, r := range event.Records {
				receives, _ := strconv.Atoi(r.Attributes["ApproximateReceiveCount"])
				deliveries[i] = queue.Delivery{ID: r.MessageId, Handle: r.ReceiptHandle, Receives: receives, Body: r.Body}
			}
			deadline, _ := ctx.Deadline()
			reply := events.SQSEventResponse{BatchItemFailures: []events.SQSBatchItemFailure{}}
			for _, d := range retrier.Run(ctx, env, deliveries, deadline) {
				reply.BatchItemFailures = append(reply.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: d.ID})
			}
			return reply, nil
		},
	}
}

// sinkCache keeps sinks, and so their connections and tokens, from one invocation to the next.
func sinkCache(cfg aws.Config) func(job.Job) (sink.Sink, error) {
	var mu sync.Mutex
	open := map[string]sink.Sink{}
	return func(j job.Job) (sink.Sink, error) {
		mu.Lock()
		defer mu.Unlock()
		digest := j.Digest()
		if s := open[digest]; s != nil {
			return s, nil
		}
		s, err := sinks.Open(j, cfg)
		if err != nil {
			return nil, err
		}
		if len(open) >= 32 {
			clear(open)
		}
		open[digest] = s
		return s, nil
	}
}
