package render

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"slices"
)

// Content is the values that a record put into a call, each with its place.
type Content []contribution

type contribution struct {
	place string
	// The value is text, or bytes where that saves a copy.
	text   string
	bytes  []byte
	isJSON bool
}

// Fingerprint implements that method of sink.Payload. Fingerprints are stored
// for as long as ids are, so what is hashed here can never change.
func (c Content) Fingerprint() string {
	sorted := slices.Clone(c)
	slices.SortStableFunc(sorted, func(a, b contribution) int { return cmp.Compare(a.place, b.place) })
	var all []byte
	for _, v := range sorted {
		value := v.bytes
		if value == nil {
			value = []byte(v.text)
		}
		if v.isJSON {
			value = canonical(value)
		}
		all = append(binary.AppendUvarint(all, uint64(len(v.place))), v.place...)
		all = append(binary.AppendUvarint(all, uint64(len(value))), value...)
	}
	sum := sha256.Sum256(all)
	return hex.EncodeToString(sum[:])
}

// canonical sorts members and settles spacing and escapes. Numbers keep their digits.
func canonical(text []byte) []byte {
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.UseNumber()
	var v any
	if dec.Decode(&v) != nil {
		return text
	}
	sorted, err := json.Marshal(v)
	if err != nil {
		return text
	}
	return sorted
}

// Payload is a sink.Payload that is one text.
type Payload struct {
	Content
	Body Text
	// Overhead is what the call adds around the body.
	Overhead int
}

// Size implements sink.Payload.
func (p *Payload) Size() int { return p.Body.Len() + p.Overhead }
