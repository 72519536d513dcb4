package submit

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/batch"
	"github.com/sluice/sluice/internal/deps"
	"github.com/sluice/sluice/internal/input"
	"github.com/sluice/sluice/internal/report"
)

// MaxObjects is the most objects in one batch.
const MaxObjects = 100_000

// ParseURL splits an s3:// URL. The key is taken as it stands, with no decoding, as the AWS CLI takes it.
func ParseURL(url string) (bucket, key string, ok bool) {
	rest, ok := strings.CutPrefix(url, "s3://")
	bucket, key, _ = strings.Cut(rest, "/")
	return bucket, key, ok && bucket != ""
}

// IsPrefix reports whether a key names all the objects under it.
func IsPrefix(key string) bool { return key == "" || strings.HasSuffix(key, "/") }

// Pin finds the objects that a key names, as they are now.
func Pin(ctx context.Context, inputs deps.Inputs, bucket, key, versionID string) ([]batch.Object, error) {
	if !IsPrefix(key) {
		o, err := inputs.Head(ctx, bucket, key, versionID)
		return []batch.Object{o}, err
	}
	objects, err := Under(ctx, inputs, bucket, key, func(batch.Object, time.Time) bool { return true })
	if err == nil && len(objects) == 0 {
		err = &RefusalError{report.CauseMissingInput, fmt.Sprintf("s3://%s/%s: there is no object under this prefix", bucket, key)}
	}
	return objects, err
}

// IsData reports whether an event's key is an input.
// The console's folder markers are none.
func IsData(key string) bool { return !IsPrefix(key) && !input.Incidental(key) }

// Under lists the wanted inputs under a prefix.
func Under(ctx context.Context, inputs deps.Inputs, bucket, prefix string, want func(batch.Object, time.Time) bool) (objects []batch.Object, err error) {
	err = inputs.List(ctx, bucket, prefix, func(o batch.Object, modified time.Time) error {
		if IsPrefix(o.Key) || input.Incidental(strings.TrimPrefix(o.Key, prefix)) || !want(o, modified) {
			return nil
		}
		if objects = append(objects, o); len(objects) > MaxObjects {
			return &RefusalError{report.CauseBadInput, fmt.Sprintf("s3://%s/%s: a batch takes at most %d objects; use a longer prefix", bucket, prefix, MaxObjects)}
		}
		return nil
	})
	return objects, err
}

// Sources makes pinned objects readable.
func Sources(inputs deps.Inputs, objects []batch.Object) []input.Source {
	sources := make([]input.Source, len(objects))
	for i, o := range objects {
		sources[i] = input.Source{Name: o.Name, Size: o.Size, Open: func(ctx context.Context, offset int64) (io.ReadCloser, error) {
			return inputs.Open(ctx, o, offset)
		}}
		if o.Name == "" {
			sources[i].Name = "s3://" + o.Bucket + "/" + o.Key
		}
	}
	return sources
}
