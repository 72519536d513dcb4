package submit

import (
	"context"
	"io"

	"github.com/sluice/sluice/internal/batch"
	"github.com/sluice/sluice/internal/deps"
	"github.com/sluice/sluice/internal/input"
)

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
