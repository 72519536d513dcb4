// This is a Lambda sink that stores each record once in the S3 bucket named by
// BUCKET. Replace store with your own work, and keep its shape: the effect and
// the check of the key are one atomic step.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
)

type request struct {
	Version int    `json:"version"`
	Job     string `json:"job"`
	Items   []item `json:"items"`
}

type item struct {
	Key    string          `json:"key"`
	Record json.RawMessage `json:"record"`
}

type response struct {
	Results []result `json:"results"`
}

type result struct {
	Key     string `json:"key"`
	Class   string `json:"class"`
	Message string `json:"message,omitempty"`
	Reply   any    `json:"reply,omitempty"`
}

type archive struct {
	client *s3.Client
	bucket string
}

func (a archive) handle(ctx context.Context, req request) (response, error) {
	if req.Version != 1 {
		return response{}, fmt.Errorf("unknown request version %d", req.Version)
	}
	var resp response
	for _, it := range req.Items {
		resp.Results = append(resp.Results, a.store(ctx, req.Job, it))
	}
	return resp, nil
}

func (a archive) store(ctx context.Context, job string, it item) result {
	name := job + "/" + it.Key + ".json"
	_, err := a.client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: &a.bucket, Key: &name, Body: bytes.NewReader(it.Record), IfNoneMatch: aws.String("*"),
	})
	code := ""
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		code = api.ErrorCode()
	}
	switch {
	case err == nil, code == "PreconditionFailed": // a replay gets the same answer as the first attempt
		return result{Key: it.Key, Class: "success", Reply: map[string]string{"object": name}}
	case code == "SlowDown":
		return result{Key: it.Key, Class: "throttled"}
	case code == "AccessDenied", code == "NoSuchBucket":
		return result{Key: it.Key, Class: "unauthorized", Message: code}
	default:
		return result{Key: it.Key, Class: "transient", Message: err.Error()}
	}
}

func main() {
	cfg, err := config.LoadDefaultConfig(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	lambda.Start(archive{s3.NewFromConfig(cfg), os.Getenv("BUCKET")}.handle)
}
