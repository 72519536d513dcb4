package local

import (
	"testing"

	"github.com/aws/aws-lambda-go/events"
)

func TestOnlyAWellFormedReplyDeletesMessages(t *testing.T) {
	for reply, want := range map[string]string{
		`null`:                     "ab",
		`{"batchItemFailures":[]}`: "ab",
		`{"batchItemFailures":[{"itemIdentifier":"a"}]}`: "b",
		`{"batchItemFailures":[{"itemIdentifier":"c"}]}`: "",
		`{"batchItemFailures":[{"itemIdentifier":""}]}`:  "",
		`"done"`: "",
	} {
		done, err := succeeded([]events.SQSMessage{{MessageId: "a"}, {MessageId: "b"}}, []byte(reply))
		got := ""
		for _, m := range done {
			got += m.MessageId
		}
		if got != want || (err != nil) != (want == "") {
			t.Errorf("%s deletes %q (%v), want %q", reply, got, err, want)
		}
	}
}
