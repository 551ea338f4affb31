package kv

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/zero/zero/internal/identity"
)

// maxBodyInMemory is how much of a request's body is held before the rest goes to a file.
const maxBodyInMemory = 1 << 20

// A requestBody has been read to its end, since a request cannot be compared with
// the first, nor outlive its connection, before that.
type requestBody struct {
	reader      io.ReadCloser
	fingerprint string   // of the method, path, query and body
	file        *os.File // nil for a small body
}

func readBody(r *http.Request) (*requestBody, error) {
	body, hash := &requestBody{reader: http.NoBody}, sha256.New()
	hash.Write([]byte(r.PostForm.Encode())) // what earlier middleware has taken from the body
	if r.Body != nil && r.Body != http.NoBody {
		if err := body.copyFrom(io.TeeReader(r.Body, hash)); err != nil {
			body.remove()
			return nil, fmt.Errorf("kv: holding the request's body: %w", err)
		}
	}
	body.fingerprint = identity.NewID(r.Method, r.URL.EscapedPath(), r.URL.RawQuery, hex.EncodeToString(hash.Sum(nil)))
	return body, nil
}

func (b *requestBody) copyFrom(source io.Reader) error {
	head, err := io.ReadAll(io.LimitReader(source, maxBodyInMemory))
	b.reader = io.NopCloser(bytes.NewReader(head))
	if err != nil || len(head) < maxBodyInMemory {
		return err
	}
	if b.file, err = os.CreateTemp("", "zero-body-"); err != nil {
		return err
	}
	size, err := io.Copy(b.file, source)
	b.reader = io.NopCloser(io.MultiReader(b.reader, io.NewSectionReader(b.file, 0, size)))
	return err
}

func (b *requestBody) remove() {
	if b.file != nil {
		_ = b.file.Close() // nothing in it is needed any more
		_ = os.Remove(b.file.Name())
	}
}
