//go:build deploy

package deploy

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"
)

// restateMappings sets the retry mapping's MaximumConcurrency to the value that
// it already has. MiniStack stores a number that came from a template parameter
// as a string, which stops its poller and which the SDK cannot read back.
func restateMappings(ctx context.Context, stack string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet,
		*awsConfig.BaseEndpoint+"/2015-03-31/event-source-mappings?FunctionName="+stack+"-retry", nil)
	if err != nil {
		return err
	}
	credentials, err := awsConfig.Credentials.Retrieve(ctx)
	if err != nil {
		return err
	}
	emptyBody := fmt.Sprintf("%x", sha256.Sum256(nil))
	if err := v4.NewSigner().SignHTTP(ctx, credentials, request, emptyBody, "lambda", awsConfig.Region, time.Now()); err != nil {
		return err
	}
	response, err := awsConfig.HTTPClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var listed struct {
		EventSourceMappings []struct {
			UUID          string
			ScalingConfig struct{ MaximumConcurrency json.Number }
		}
	}
	if err := json.NewDecoder(response.Body).Decode(&listed); err != nil {
		return fmt.Errorf("list the retry function's mappings: %s: %w", response.Status, err)
	}
	if len(listed.EventSourceMappings) != 1 {
		return fmt.Errorf("the retry function has the mappings %v (%s), want one", listed.EventSourceMappings, response.Status)
	}
	mapping := listed.EventSourceMappings[0]
	concurrency, err := mapping.ScalingConfig.MaximumConcurrency.Int64()
	if err != nil {
		return err
	}
	_, err = lambda.NewFromConfig(awsConfig).UpdateEventSourceMapping(ctx, &lambda.UpdateEventSourceMappingInput{
		UUID: &mapping.UUID, ScalingConfig: &types.ScalingConfig{MaximumConcurrency: aws.Int32(int32(concurrency))},
	})
	return err
}
