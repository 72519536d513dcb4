//go:build unix

package local_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	eventtypes "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	sfntypes "github.com/aws/aws-sdk-go-v2/service/sfn/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sluice/sluice/internal/local"
)

func (f *fixture) execute(input string) *sfn.DescribeExecutionOutput {
	f.t.Helper()
	client := sfn.NewFromConfig(f.Config())
	started := must(client.StartExecution(f.t.Context(), &sfn.StartExecutionInput{
		StateMachineArn: aws.String("arn:aws:states:us-east-1:000000000000:stateMachine:" + f.Name), Input: &input,
	}))(f.t)
	var execution *sfn.DescribeExecutionOutput
	eventually(f.t, "the execution to end", func() bool {
		execution = must(client.DescribeExecution(f.t.Context(), &sfn.DescribeExecutionInput{ExecutionArn: started.ExecutionArn}))(f.t)
		return execution.Status != sfntypes.ExecutionStatusRunning
	})
	return execution
}

func TestTheStateMachineRunsEveryTask(t *testing.T) {
	t.Parallel()
	execution := start(t, local.Options{}).execute(`{"next":"plan"}`)
	const want = `{"next":"complete","results":[{"ended":"done"},{"ended":"done"}]}`
	if got := aws.ToString(execution.Output); got != want {
		t.Errorf("the execution ended %s (%s) with %s, want %s", execution.Status, aws.ToString(execution.Cause), got, want)
	}
}

func TestAFunctionErrorIsATaskError(t *testing.T) {
	t.Parallel()
	f := start(t, local.Options{})
	must(sfn.NewFromConfig(f.Config()).StartExecution(t.Context(), &sfn.StartExecutionInput{
		StateMachineArn: aws.String("arn:aws:states:us-east-1:000000000000:stateMachine:" + f.Name),
		Input:           aws.String(`{"next":"plan","do":"fail"}`),
	}))(t)
	if first, retried := f.event("plan"), f.event("plan"); first != retried {
		t.Errorf("the task was given %s and then %s", first, retried)
	}
}

func TestOnlyAnObjectInTheInboxStartsABatch(t *testing.T) {
	t.Parallel()
	f := start(t, local.Options{})
	const key = "inbox/payouts/déc 2026+1.csv"
	for _, k := range []string{"uploads/a.csv", "snapshots/inbox/a", "receipts/a", "reports/a", key} {
		put := must(s3.NewFromConfig(f.Config()).PutObject(t.Context(), &s3.PutObjectInput{
			Bucket: &f.Bucket, Key: &k, Body: strings.NewReader("a\n1\n"),
		}))(t)
		if put.VersionId == nil {
			t.Error("the bucket is not versioned")
		}
	}
	var event struct {
		Detail struct{ Object struct{ Key string } }
	}
	if err := json.Unmarshal([]byte(f.event("start")), &event); err != nil || event.Detail.Object.Key != key {
		t.Errorf("start was given the key %q (%v), want %q", event.Detail.Object.Key, err, key)
	}
}

func TestAnOverwrittenObjectCanBePinned(t *testing.T) {
	t.Parallel()
	f := start(t, local.Options{})
	client, key := s3.NewFromConfig(f.Config()), aws.String("uploads/a")
	var versions []*string
	for _, body := range []string{"old", "newer"} {
		put := must(client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: &f.Bucket, Key: key, Body: strings.NewReader(body)}))(t)
		versions = append(versions, put.VersionId)
	}
	latest := must(client.HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: &f.Bucket, Key: key}))(t)
	old := must(client.HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: &f.Bucket, Key: key, VersionId: versions[0]}))(t)
	if aws.ToString(latest.VersionId) != *versions[1] || *latest.ContentLength != 5 || *old.ContentLength != 3 {
		t.Errorf("the latest is %q, of %d bytes, and the old one has %d", aws.ToString(latest.VersionId), *latest.ContentLength,
			*old.ContentLength)
	}
	var missing *s3types.NotFound
	if _, err := client.HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: &f.Bucket, Key: aws.String("uploads/b")}); !errors.As(err,
		&missing) {
		t.Errorf("a missing object gave %v", err)
	}
}

func TestAStalledUploadHoldsUpNoOtherCall(t *testing.T) {
	t.Parallel()
	f := start(t, local.Options{})
	body, rest := io.Pipe()
	defer rest.Close()
	upload := must(http.NewRequestWithContext(t.Context(), http.MethodPut, f.Endpoint+"/"+f.Bucket+"/stalled", body))(t)
	upload.Header.Set("Expect", "100-continue") // so that the first write returns once the stack is reading
	var uploading sync.WaitGroup
	uploading.Go(func() {
		if response, err := http.DefaultClient.Do(upload); err == nil {
			_ = response.Body.Close()
		}
	})
	must(io.WriteString(rest, "id\n"))(t)

	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	client := s3.NewFromConfig(f.Config(), func(o *s3.Options) { o.UsePathStyle = true })
	must(client.PutObject(ctx, &s3.PutObjectInput{Bucket: &f.Bucket, Key: aws.String("other"), Body: strings.NewReader("id\n")}))(t)

	_ = rest.CloseWithError(errors.New("the uploader died"))
	uploading.Wait()
	if kept := must(client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: &f.Bucket}))(t).Contents; len(kept) != 1 {
		t.Errorf("the bucket has %d objects, though only one upload ended", len(kept))
	}
}

func TestPoisonReachesTheDeadLetterQueueAndTheRestIsDeleted(t *testing.T) {
	t.Parallel()
	var returned atomic.Int32
	f := start(t, local.Options{Observe: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if local.Caller(r) == "retry" && r.Header.Get("X-Amz-Target") == "AmazonSQS.ChangeMessageVisibility" {
				returned.Add(1)
			}
			next.ServeHTTP(w, r)
		})
	}})
	client, queue := sqs.NewFromConfig(f.Config()), f.Endpoint+"/000000000000/"+f.Name+"-retryqueue"
	for body, delay := range map[string]int32{"poison": 0, "good": 0, "delayed": 1} {
		must(client.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: &queue, MessageBody: &body, DelaySeconds: delay}))(t)
	}

	seen := map[string]int{}
	for seen["poison"] < 5 || seen["good"] == 0 || seen["delayed"] == 0 {
		var event events.SQSEvent
		if err := json.Unmarshal([]byte(f.event("retry")), &event); err != nil {
			t.Fatal(err)
		}
		for _, m := range event.Records {
			if seen[m.Body]++; m.Attributes["ApproximateReceiveCount"] == "" {
				t.Error("a message lacks its receive count")
			}
		}
	}
	if body := f.receive("deadletterqueue"); body != "poison" || returned.Load() != 5 {
		t.Errorf("%q was dead-lettered after %d receives, want poison after 5", body, returned.Load())
	}
	eventually(t, "the retry queue to empty", func() bool {
		counts := must(client.GetQueueAttributes(t.Context(), &sqs.GetQueueAttributesInput{
			QueueUrl: &queue, AttributeNames: []sqstypes.QueueAttributeName{"All"},
		}))(t).Attributes
		return counts["ApproximateNumberOfMessages"] == "0" && counts["ApproximateNumberOfMessagesNotVisible"] == "0"
	})
}

func TestTheMonitorRunsOnItsSchedule(t *testing.T) {
	t.Parallel()
	f := start(t, local.Options{Parameters: map[string]string{"MonitorSchedule": "rate(1 second)"}})
	must(s3.NewFromConfig(f.Config()).PutObject(t.Context(), &s3.PutObjectInput{Bucket: &f.Bucket, Key: aws.String("uploads/a")}))(t)
	for range 2 {
		if event := f.event("monitor"); !strings.Contains(event, "Scheduled Event") {
			t.Errorf("the monitor was given %s", event)
		}
	}
}

func TestAUsersScheduleSendsItsConstantInput(t *testing.T) {
	t.Parallel()
	f := start(t, local.Options{})
	client := eventbridge.NewFromConfig(f.Config())
	const input = `{"job":"payouts"}`
	must(client.PutRule(t.Context(), &eventbridge.PutRuleInput{Name: &f.Name, ScheduleExpression: aws.String("rate(1 second)")}))(t)
	must(client.PutTargets(t.Context(), &eventbridge.PutTargetsInput{Rule: &f.Name, Targets: []eventtypes.Target{{
		Id: aws.String("start"), Arn: aws.String("arn:aws:lambda:us-east-1:000000000000:function:" + f.FunctionName("start")),
		Input: aws.String(input),
	}}}))(t)
	if event := f.event("start"); event != input {
		t.Errorf("start was given %s, want %s", event, input)
	}
}
