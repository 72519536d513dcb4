package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	dynamodbtypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/engine/notify"
	"github.com/sluice/sluice/internal/function/start"
	"github.com/sluice/sluice/internal/local/cfn"
	"github.com/sluice/sluice/internal/local/emulator"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/rules/batch"
	"github.com/sluice/sluice/test/access"
	"github.com/sluice/sluice/test/harness"
)

// tapped is a stack, with what a user's own AWS tools would do to it. If it has
// a tap, that records every call to its endpoint.
type tapped struct {
	*harness.Stack
	t   *testing.T
	tap *access.Tap
}

func newTapped(t *testing.T) tapped {
	tap := new(access.Tap)
	return tapped{harness.NewStack(t, harness.Options{Observe: tap.Observe,
		Parameters: map[string]string{"MonitorSchedule": "rate(1 second)"}}), t, tap}
}

func untapped(t *testing.T) tapped { return tapped{Stack: harness.Shared(t), t: t} }

// together runs scenes side by side, a few at a time, and returns when all have ended.
func (s tapped) together(scenes map[string]func(tapped)) {
	var group errgroup.Group
	group.SetLimit(harness.AtOnce())
	for name, scene := range scenes {
		group.Go(func() error {
			s.t.Run(name, func(t *testing.T) { scene(tapped{s.For(t), t, s.tap}) })
			return nil
		})
	}
	_ = group.Wait() // a scene reports to its test
}

// as returns the stack as it is to someone with another access key.
func (s tapped) as(who string) tapped {
	endpoint, err := url.Parse(s.Endpoint)
	harness.Must(s.t, err)
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(endpoint)
		r.Out.Header.Set("Authorization", strings.Replace(r.In.Header.Get("Authorization"), "Credential=client/", "Credential="+who+"/", 1))
	}})
	s.t.Cleanup(proxy.Close)
	theirs := *s.Stack
	theirs.Endpoint = proxy.URL
	return tapped{&theirs, s.t, s.tap}
}

// put stores an object, and returns its version.
func (s tapped) put(bucket, key, content string) *string {
	s.t.Helper()
	out, err := s.S3().PutObject(s.t.Context(), &s3.PutObjectInput{Bucket: &bucket, Key: &key, Body: strings.NewReader(content)})
	harness.Must(s.t, err)
	return out.VersionId
}

// bucket, queue, table and secret create a resource whose name holds the stack's.
func (s tapped) bucket(name string) string {
	name = s.Name + "-" + name
	_, err := s.S3().CreateBucket(s.t.Context(), &s3.CreateBucketInput{Bucket: &name})
	harness.Must(s.t, err)
	return name
}

func (s tapped) queue(name string) (url string) {
	out, err := s.SQS().CreateQueue(s.t.Context(), &sqs.CreateQueueInput{QueueName: new(s.Name + "-" + name)})
	harness.Must(s.t, err)
	return *out.QueueUrl
}

func (s tapped) table(name string) string {
	name = s.Name + "-" + name
	_, err := s.DynamoDB().CreateTable(s.t.Context(),
		&dynamodb.CreateTableInput{TableName: &name, BillingMode: dynamodbtypes.BillingModePayPerRequest,
			AttributeDefinitions: []dynamodbtypes.AttributeDefinition{{AttributeName: new("id"),
				AttributeType: dynamodbtypes.ScalarAttributeTypeS}},
			KeySchema: []dynamodbtypes.KeySchemaElement{{AttributeName: new("id"), KeyType: dynamodbtypes.KeyTypeHash}}})
	harness.Must(s.t, err)
	return name
}

func (s tapped) secret(name, value string) string {
	name = "sluice/" + s.Name + "-" + name
	_, err := secretsmanager.NewFromConfig(s.Config()).CreateSecret(s.t.Context(),
		&secretsmanager.CreateSecretInput{Name: &name, SecretString: &value})
	harness.Must(s.t, err)
	return name
}

// invoke hands an event to the start function, and returns its submissions. It may be called from any goroutine.
func (s tapped) invoke(event string) []string {
	s.t.Helper()
	out, err := lambda.NewFromConfig(s.Config()).Invoke(s.t.Context(),
		&lambda.InvokeInput{FunctionName: new(s.Name + "-start"), Payload: []byte(event)})
	var reply start.Reply
	if err != nil {
		s.t.Errorf("invoke start: %v", err)
	} else if out.FunctionError != nil || json.Unmarshal(out.Payload, &reply) != nil {
		s.t.Errorf("start answered %s to %s", out.Payload, event)
	}
	return reply.Submissions
}

// begin is invoke for an event that makes one submission.
func (s tapped) begin(event string) string {
	s.t.Helper()
	submissions := s.invoke(event)
	if len(submissions) != 1 {
		s.t.Fatalf("%s made the submissions %q", event, submissions)
	}
	return submissions[0]
}

// settled waits for a batch or a submission to settle, and requires its status.
func (s tapped) settled(ref string, want batch.Status) report.Report {
	s.t.Helper()
	r := s.Await(ref, "it settles", report.Report.Settled)
	if r.Status != want {
		s.t.Fatalf("it is %s (%s), and not %s", r.Status, r.Reason, want)
	}
	return r
}

// saw waits until a caller has made a call whose operation, method, URL and body hold each of the texts.
func (s tapped) saw(caller string, texts ...string) {
	s.t.Helper()
	harness.Eventually(s.t, caller+" asks for "+strings.Join(texts, " "), func() bool {
		return len(s.tap.Calls(func(c access.Call) bool {
			return c.Caller == caller && c.Status != 0 && !slices.ContainsFunc(texts, func(text string) bool {
				return c.Operation != text && c.Method != text && !strings.Contains(c.URL.Path, text) && !strings.Contains(c.Body, text)
			})
		})) > 0
	})
}

// announced waits for a batch's event, and returns it.
func (s tapped) announced(batch, event string) (e notify.Event) {
	s.t.Helper()
	harness.Eventually(s.t, "the event "+event+" is sent", func() bool {
		return slices.ContainsFunc(s.tap.Calls(func(c access.Call) bool {
			return c.Operation == "PutEvents" &&
				c.Status == http.StatusOK
		}), func(c access.Call) bool {
			var call struct{ Entries [1]struct{ Detail string } }
			harness.Must(s.t, json.Unmarshal([]byte(c.Body), &call))
			e = notify.Event{}
			harness.Must(s.t, json.Unmarshal([]byte(call.Entries[0].Detail), &e))
			return e.Batch == batch && e.Event == event
		})
	})
	return e
}

// template resolves template.yaml for this stack.
func (s tapped) template(parameters map[string]string) []cfn.Resource {
	source, err := sluice.Files.ReadFile("template.yaml")
	harness.Must(s.t, err)
	stack, err := cfn.Load(source, cfn.Target{Stack: s.Name, Region: emulator.Region, Account: emulator.Account, Parameters: parameters})
	harness.Must(s.t, err)
	resources, err := stack.List()
	harness.Must(s.t, err)
	return resources
}

// checkedIn returns a file of the repository, with each old text replaced by its new one.
func checkedIn(t *testing.T, name string, oldNew ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(harness.Root(), name))
	harness.Must(t, err)
	for i := 0; i < len(oldNew); i += 2 {
		if !strings.Contains(string(text), oldNew[i]) {
			t.Fatalf("%s no longer holds %s", name, oldNew[i])
		}
	}
	return strings.NewReplacer(oldNew...).Replace(string(text))
}
