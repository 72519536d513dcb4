//go:build deploy

package deploy

import (
	"fmt"
	"os"
	"regexp"
)

// ministackEdits restate the two things in the template that MiniStack misreads.
var ministackEdits = map[string]string{
	// AWS authorises SendMessageBatch as sqs:SendMessage, and so on. MiniStack wants the call's own name.
	`(?m)^( *- sqs:(?:SendMessage|DeleteMessage|ChangeMessageVisibility))$`: "${1}\n${1}Batch",
	// MiniStack keeps a number that came from a parameter as a string, which stops its poller.
	`MaximumConcurrency:\s+Ref: RetryConcurrency`: "MaximumConcurrency: 2",
}

// adaptToMiniStack edits the template that `sam build` wrote.
func adaptToMiniStack(path string) error {
	template, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	for pattern, replacement := range ministackEdits {
		edit := regexp.MustCompile(pattern)
		if !edit.Match(template) {
			return fmt.Errorf("nothing in %s matches %s", path, pattern)
		}
		template = edit.ReplaceAll(template, []byte(replacement))
	}
	return os.WriteFile(path, template, 0o600)
}
