package content

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"io"
	"mime"
	"net/http"
	"path"
	"strconv"
)

// ETag returns an entity tag made from all of body, so it is the same on every replica.
func ETag(body io.Reader) (string, error) {
	const bytesKept = 18
	hash := sha256.New()
	if _, err := io.Copy(hash, body); err != nil {
		return "", err
	}
	return `"` + base64.RawURLEncoding.EncodeToString(hash.Sum(nil)[:bytesKept]) + `"`, nil
}

// A File is content in memory, with its headers made in advance. It is safe for
// concurrent use.
type File struct {
	body       []byte
	validators Validators
	header     []field // of every response
	okHeader   []field // what http.ServeContent would add to a 200
	length     []string
}

// NewFile keeps body, whose type follows from name. It makes the ETag of v.
func NewFile(name string, body []byte, v Validators) *File {
	v.ETag, _ = ETag(bytes.NewReader(body)) // reading memory cannot fail
	contentType := mime.TypeByExtension(path.Ext(name))
	if contentType == "" {
		contentType = http.DetectContentType(body)
	}
	f := &File{
		body:       body,
		validators: v,
		header:     append(v.header(), field{"Content-Type", []string{contentType}}),
		okHeader:   []field{{"Accept-Ranges", []string{"bytes"}}},
		length:     []string{strconv.Itoa(len(body))},
	}
	if !v.Modified.IsZero() {
		f.okHeader = append(f.okHeader, field{"Last-Modified", []string{v.lastModified()}})
	}
	return f
}

// Serve answers like the function [Serve]. With no range or condition in r, it
// allocates nothing.
func (f *File) Serve(w http.ResponseWriter, r *http.Request) error {
	header := w.Header()
	addMissing(header, f.header)
	if r.Header["Range"] != nil || isConditional(r) {
		return serveContent(w, r, "", f.validators, bytes.NewReader(f.body))
	}
	addMissing(header, f.okHeader)
	if header["Content-Encoding"] == nil { // else w may compress the body
		header["Content-Length"] = f.length
	}
	w.WriteHeader(http.StatusOK)
	if r.Method == http.MethodHead {
		return nil
	}
	_, err := w.Write(f.body)
	return err
}
