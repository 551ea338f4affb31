package zero

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"mime/multipart"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/go-playground/form/v4"

	"github.com/zero/zero/internal/jsonbody"
)

const (
	// uploadMemory is how much of a request's uploads stays in memory; the rest goes to temporary files.
	uploadMemory = 1 << 20
	// maxFormIndex stops a short key such as a[999999] from claiming much memory.
	maxFormIndex = 1000
)

// formDecoders keeps one decoder for each type that forms are bound to.
type formDecoders struct{ byType sync.Map }

func (d *formDecoders) of(t reflect.Type) *form.Decoder {
	if known, ok := d.byType.Load(t); ok {
		return known.(*form.Decoder)
	}
	decoder := form.NewDecoder()
	decoder.SetMaxArraySize(maxFormIndex)
	decoder.RegisterTagNameFunc(func(field reflect.StructField) string {
		if holdsUploads(field.Type) {
			return "-" // so that text cannot pose as a file
		}
		return formName(field)
	})
	registerTextTypes(decoder, t, map[reflect.Type]bool{})
	d.byType.Store(t, decoder)
	return decoder
}

// registerTextTypes makes the types within t that parse their own text, such
// as a UUID, do so. The library would fill them by their kind, unchecked.
func registerTextTypes(decoder *form.Decoder, t reflect.Type, seen map[reflect.Type]bool) {
	if seen[t] {
		return
	}
	seen[t] = true
	switch kind := t.Kind(); {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		decoder.RegisterCustomTypeFunc(func(values []string) (_ any, err error) {
			value := reflect.New(t)
			if values[0] != "" { // an input left blank
				err = value.Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(values[0]))
			}
			return value.Elem().Interface(), err
		}, reflect.Zero(t).Interface())
	case kind == reflect.Struct:
		for field := range t.Fields() {
			registerTextTypes(decoder, field.Type, seen)
		}
	case kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map:
		registerTextTypes(decoder, t.Elem(), seen)
	}
}

func formName(field reflect.StructField) string {
	name, _, _ := strings.Cut(cmp.Or(field.Tag.Get("form"), field.Tag.Get("json")), ",")
	return cmp.Or(name, field.Name)
}

func holdsUploads(t reflect.Type) bool {
	return t == reflect.TypeFor[*multipart.FileHeader]() || t == reflect.TypeFor[[]*multipart.FileHeader]()
}

func (c *Context) bindForm(v any) error {
	if parsed := c.Request().PostForm; len(parsed) > 0 { // by middleware, which spent the body
		return c.exchange.app.forms.decode(v, &multipart.Form{Value: parsed})
	}
	return c.withBody(func(body []byte) error {
		if looksLikeJSON(body) {
			return NewError(http.StatusUnsupportedMediaType, "the body looks like JSON, but its Content-Type says a form; send application/json")
		}
		values, err := url.ParseQuery(string(jsonbody.Trim(body)))
		if err != nil {
			return NewError(http.StatusBadRequest, "the form is malformed, or has too many fields")
		}
		return c.exchange.app.forms.decode(v, &multipart.Form{Value: values})
	})
}

func (c *Context) bindMultipart(v any) error {
	r := c.Request()
	err := r.ParseMultipartForm(uploadMemory)
	_, diskFailed := errors.AsType[*fs.PathError](err)
	switch {
	case r.MultipartForm != nil: // any error is the query's
		return c.exchange.app.forms.decode(v, r.MultipartForm)
	case diskFailed:
		return fmt.Errorf("storing an upload: %w", err)
	case errors.Is(err, multipart.ErrMessageTooLarge):
		return NewError(http.StatusRequestEntityTooLarge, "the form has too many parts, or too much text")
	}
	return bodyError(err, "the multipart form is malformed")
}

func (d *formDecoders) decode(v any, from *multipart.Form) error {
	target := reflect.ValueOf(v).Elem()
	if target.Kind() != reflect.Struct {
		return NewError(http.StatusUnsupportedMediaType, "this route takes application/json, not a form")
	}
	if err := d.of(target.Type()).Decode(v, from.Value); err != nil {
		faults, ok := errors.AsType[form.DecodeErrors](err)
		if !ok {
			return NewError(http.StatusBadRequest, "the form is malformed")
		}
		// The library's own text quotes the value.
		return NewError(http.StatusBadRequest, fmt.Sprintf("field %.100q has a value that is not valid", slices.Min(slices.Collect(maps.Keys(faults)))))
	}
	for _, field := range reflect.VisibleFields(target.Type()) {
		name := formName(field)
		files := from.File[name]
		if !field.IsExported() || !holdsUploads(field.Type) || name == "-" || len(files) == 0 {
			continue
		}
		value, err := target.FieldByIndexErr(field.Index)
		switch {
		case err != nil:
			return fmt.Errorf("zero: binding an upload: %w", err)
		case field.Type.Kind() == reflect.Slice:
			value.Set(reflect.ValueOf(files))
		case len(files) > 1:
			return NewError(http.StatusBadRequest, fmt.Sprintf("field %q takes one file, and got %d", name, len(files)))
		default:
			value.Set(reflect.ValueOf(files[0]))
		}
	}
	return nil
}

// removeUploads does for a copy of a request what net/http does only for the original.
func removeUploads(r *http.Request) {
	if r != nil && r.MultipartForm != nil {
		_ = r.MultipartForm.RemoveAll() // a handler may have moved the files
	}
}
