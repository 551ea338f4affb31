package form

import (
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"reflect"
	"strings"

	"github.com/zero/zero/internal/fields"
	"github.com/zero/zero/internal/jsonbody"
)

// maxJSONFileBytes bounds the JSON that a form may send as files, as
// mime/multipart bounds its text. A route for uploads allows far larger bodies.
const maxJSONFileBytes = 10 << 20

var uploadType = reflect.TypeFor[multipart.FileHeader]()

// An input is a text or a file.
type input struct {
	text string
	file *multipart.FileHeader
}

// IsJSONFile reports whether file, which may be nil, is a JSON part with a file name, as a browser sends a Blob.
func IsJSONFile(file *multipart.FileHeader) bool {
	if file == nil {
		return false
	}
	mediaType, _, _ := mime.ParseMediaType(file.Header.Get("Content-Type"))
	return jsonbody.IsMediaType(mediaType)
}

// set gives v a whole value. It takes the first of several texts, as url.Values.Get does.
func (d *decoder) set(v reflect.Value, inputs []input) error {
	in := inputs[0]
	switch {
	case !v.CanSet(): // an embedded struct that is not exported
		return errKey
	case v.Type() == uploadType && (len(inputs) > 1 || in.file == nil):
		return &fields.Error{Message: "takes one file"}
	case v.Type() == uploadType:
		v.Set(reflect.ValueOf(*in.file))
		return nil
	case IsJSONFile(in.file):
		document, err := d.files.Read(in.file)
		if err != nil {
			return err
		}
		return d.budget.Decode(document, v.Addr().Interface())
	case in.file != nil:
		return &fields.Error{Message: "takes text, not a file"}
	case isJSONText(v.Type(), in.text):
		return d.budget.Decode([]byte(in.text), v.Addr().Interface())
	}
	if fault := fields.SetText(v, in.text); fault != nil {
		return fault
	}
	return nil
}

// isJSONText reports whether text is a JSON document for a value of type t.
// mime/multipart drops the Content-Type of a part that is no file, so t decides.
func isJSONText(t reflect.Type, text string) bool {
	switch kind := t.Kind(); {
	case !fields.TakesText(t):
		return true
	case kind == reflect.String, kind == reflect.Interface, kind == reflect.Slice && !fields.HasUnmarshaler(t):
		return false // any text is a value of these
	}
	return (startsWith(text, "{") || startsWith(text, "[")) && json.Valid([]byte(text))
}

// isJSONList reports whether inputs are one JSON array for the whole of a list of type t.
func isJSONList(t reflect.Type, inputs []input) bool {
	in, element := inputs[0], innermost(t)
	switch {
	case len(inputs) > 1, element == uploadType:
		return false
	case IsJSONFile(in.file):
		start, _ := readFile(in.file, 512) // an error recurs when the whole is read
		return startsWith(string(start), "[")
	}
	return startsWith(in.text, "[") && isJSONText(element, in.text)
}

func startsWith(document, bracket string) bool {
	return strings.HasPrefix(strings.TrimLeft(document, "\ufeff \t\r\n"), bracket)
}

// JSONFiles reads the JSON files of one form, up to a limit that they share.
type JSONFiles struct{ bytesRead int64 }

// Read returns a file's content, or [multipart.ErrMessageTooLarge].
func (f *JSONFiles) Read(header *multipart.FileHeader) ([]byte, error) {
	if f.bytesRead += header.Size; f.bytesRead > maxJSONFileBytes {
		return nil, multipart.ErrMessageTooLarge
	}
	return readFile(header, header.Size)
}

func readFile(header *multipart.FileHeader, limit int64) ([]byte, error) {
	file, err := header.Open()
	if err != nil {
		return nil, fmt.Errorf("opening an upload: %w", err)
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}
