// Package binding chooses the decoder for a body that Bind has read, so that
// typed routes share Bind's media types and limits.
package binding

import (
	"mime/multipart"

	"github.com/zero/zero/internal/form"
	"github.com/zero/zero/internal/jsonbody"
)

// A Custom takes the body from Bind in place of the usual decoders. It is
// a struct so that no user's type can be one by accident.
type Custom struct {
	Decoder interface {
		DecodeJSON(body []byte) error // body is valid only during the call
		DecodeForm(from *multipart.Form) error
	}
}

// JSON fills out, a pointer, from body.
func JSON(body []byte, out any) error {
	if custom, ok := out.(*Custom); ok {
		return custom.Decoder.DecodeJSON(body)
	}
	return jsonbody.Decode(body, out)
}

// Form fills out, a pointer, from a form.
func Form(from *multipart.Form, out any) error {
	if custom, ok := out.(*Custom); ok {
		return custom.Decoder.DecodeForm(from)
	}
	return form.Decode(from, out)
}
