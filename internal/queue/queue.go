// Package queue owns the retry queue and its dead-letter queue. A message only
// points to an item's record: losing one costs time, and repeating one nothing.
package queue

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sluice/sluice/internal/batch"
	"github.com/sluice/sluice/internal/usage"
)

const (
	// Format is the version of the messages that this code writes, and the newest that it reads.
	Format = 1
	// maxDelay is SQS's. A longer wait is made of several messages.
	maxDelay   = 900 * time.Second
	perRequest = 10
)

// Message asks for an item to be looked at.
type Message struct {
	Format int `json:"format"`
	batch.Ref
	// Seq is the item's when the message was sent.
	Seq int64 `json:"seq"`
	// Delay is rounded down to seconds. The receiver waits out the rest.
	Delay time.Duration `json:"-"`
}

// For returns the message for an item as it stands.
func For(now time.Time, it *batch.Item) Message {
	return Message{Format: Format, Ref: it.Ref, Seq: it.Seq, Delay: min(max(0, it.Due.Sub(now)), maxDelay).Truncate(time.Second)}
}

// Delivery is a message as it was received.
type Delivery struct {
	// ID and Handle are the queue's.
	ID, Handle string
	Receives   int
	Body       string
}

// Message decodes the body, and reports whether this release can act on it.
func (d Delivery) Message() (Message, bool) {
	var m Message
	err := json.Unmarshal([]byte(d.Body), &m)
	return m, err == nil && m.Format >= 1 && m.Format <= Format && m.Batch != ""
}

// Queue is one SQS queue.
type Queue struct {
	client *sqs.Client
	url    *string
}

// New returns the queue at a URL.
func New(cfg aws.Config, url string) *Queue { return &Queue{client: sqs.NewFromConfig(cfg), url: &url} }

// Requests is how many it takes to send that many messages.
func Requests(messages int) int64 { return int64((messages + perRequest - 1) / perRequest) }

// inBatches makes one request for each ten values. A reply of 200 can still hold failures.
func inBatches[V, E any](ctx context.Context, values []V, entry func(id *string, v V) E, request func([]E) ([]types.BatchResultErrorEntry, error)) error {
	for chunk := range slices.Chunk(values, perRequest) {
		entries := make([]E, len(chunk))
		for i, v := range chunk {
			entries[i] = entry(aws.String(strconv.Itoa(i)), v)
		}
		usage.Count(ctx, usage.Usage{SQSRequests: 1})
		failed, err := request(entries)
		if err != nil {
			return err
		}
		if len(failed) > 0 {
			return fmt.Errorf("SQS failed %d of %d entries: %s", len(failed), len(entries), aws.ToString(failed[0].Code))
		}
	}
	return nil
}

// Send sends the messages. After an error, any number of them have been sent.
func (q *Queue) Send(ctx context.Context, messages []Message) error {
	return inBatches(ctx, messages, func(id *string, m Message) types.SendMessageBatchRequestEntry {
		body, _ := json.Marshal(m) //nolint:errchkjson // strings and integers
		return types.SendMessageBatchRequestEntry{Id: id, MessageBody: aws.String(string(body)), DelaySeconds: int32(m.Delay.Seconds())}
	}, func(entries []types.SendMessageBatchRequestEntry) ([]types.BatchResultErrorEntry, error) {
		out, err := q.client.SendMessageBatch(ctx, &sqs.SendMessageBatchInput{QueueUrl: q.url, Entries: entries})
		if err != nil {
			return nil, err
		}
		return out.Failed, nil
	})
}

// Return makes received messages visible again at once.
func (q *Queue) Return(ctx context.Context, deliveries []Delivery) error {
	return inBatches(ctx, deliveries, func(id *string, d Delivery) types.ChangeMessageVisibilityBatchRequestEntry {
		return types.ChangeMessageVisibilityBatchRequestEntry{Id: id, ReceiptHandle: &d.Handle, VisibilityTimeout: 0}
	}, func(entries []types.ChangeMessageVisibilityBatchRequestEntry) ([]types.BatchResultErrorEntry, error) {
		out, err := q.client.ChangeMessageVisibilityBatch(ctx, &sqs.ChangeMessageVisibilityBatchInput{QueueUrl: q.url, Entries: entries})
		if err != nil {
			return nil, err
		}
		return out.Failed, nil
	})
}

// Receive takes up to ten messages, and hides them for a minute.
func (q *Queue) Receive(ctx context.Context) ([]Delivery, error) {
	// A short poll asks only some of SQS's servers, and can miss what is there.
	out, err := q.client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: q.url, MaxNumberOfMessages: perRequest, VisibilityTimeout: 60, WaitTimeSeconds: 1})
	if err != nil {
		return nil, err
	}
	deliveries := make([]Delivery, len(out.Messages))
	for i, m := range out.Messages {
		deliveries[i] = Delivery{ID: aws.ToString(m.MessageId), Handle: aws.ToString(m.ReceiptHandle), Body: aws.ToString(m.Body)}
	}
	return deliveries, nil
}

// Delete removes received messages.
func (q *Queue) Delete(ctx context.Context, deliveries []Delivery) error {
	return inBatches(ctx, deliveries, func(id *string, d Delivery) types.DeleteMessageBatchRequestEntry {
		return types.DeleteMessageBatchRequestEntry{Id: id, ReceiptHandle: &d.Handle}
	}, func(entries []types.DeleteMessageBatchRequestEntry) ([]types.BatchResultErrorEntry, error) {
		out, err := q.client.DeleteMessageBatch(ctx, &sqs.DeleteMessageBatchInput{QueueUrl: q.url, Entries: entries})
		if err != nil {
			return nil, err
		}
		return out.Failed, nil
	})
}
