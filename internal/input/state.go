package input

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
)

const stateVersion = 1

var errStateMismatch = errors.New("the saved state of the scan is not for this input and these settings")

// state holds every decision made so far, so that what follows cannot depend
// on where a scan was interrupted.
type state struct {
	Version int `json:"version"`
	// Input is a fingerprint of the sources and settings.
	Input string `json:"input"`
	// Index is the source being read; Object is nil until it has been opened.
	Index   int          `json:"index"`
	Object  *objectState `json:"object,omitempty"`
	Sign    string       `json:"sign,omitempty"`
	Summary Summary      `json:"summary"`
	Current savedDigest  `json:"current"`
	All     savedDigest  `json:"all"`
}

// State returns what Open needs to go on after the last record returned. It
// holds the header and, in the hash's state, up to 63 bytes of the input, so it
// belongs with the snapshot and not in a log or a workflow's payload.
func (r *Reader) State() ([]byte, error) {
	if r.err != nil {
		return nil, r.err
	}
	if r.object != nil {
		r.object.At = r.object.cursor.position()
	}
	var err error
	if r.state.Current, err = r.current.save(); err != nil {
		return nil, fmt.Errorf("save the digest: %w", err)
	}
	if r.state.All, err = r.all.save(); err != nil {
		return nil, fmt.Errorf("save the digest: %w", err)
	}
	return json.Marshal(r.state)
}

func (r *Reader) load(saved []byte) error {
	var s state
	if err := json.Unmarshal(saved, &s); err != nil {
		return fmt.Errorf("read the saved state of the scan: %w", err)
	}
	if s.Version != stateVersion {
		return fmt.Errorf("the saved state of the scan has format %d, and this version of Sluice reads %d", s.Version, stateVersion)
	}
	if s.Input != r.state.Input || s.Index < 0 || s.Index > len(r.sources) {
		return errStateMismatch
	}
	if o := s.Object; o != nil && (len(o.Seen) != len(r.settings.wanted) || o.Layout.Format == formatCSV && o.Layout.Delimiter == "") {
		return errStateMismatch
	}
	r.state = s
	return errors.Join(r.current.load(s.Current), r.all.load(s.All))
}

func fingerprint(sources []Source, s *settings) string {
	h := sha256.New()
	for _, source := range sources {
		_, _ = fmt.Fprintf(h, "%q %d\n", source.Name, source.Size)
	}
	_, _ = fmt.Fprintf(h, "%q %q %q %q %q %d %d %t", s.wanted, s.Format, s.Encoding, s.Delimiter, s.Decimal, s.HeaderRow, s.footerRows(), s.FooterRows == nil)
	return hex.EncodeToString(h.Sum(nil)[:16])
}
