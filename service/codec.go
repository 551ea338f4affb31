package service

import (
	"bytes"
	"errors"
	"fmt"
	"mime"
	"strings"

	"google.golang.org/protobuf/proto"
)

// A Body stands in the place of in or out for a value that is not JSON. [XML],
// [Protobuf], [Raw] and [Multipart] make one.
type Body struct {
	// These are funcs so that a program links only the encodings that it uses.
	encode func(c *call) error
	decode func(body []byte, contentType string) error // nil if it cannot be out
	accept string
}

const (
	contentTypeProtobuf = "application/x-protobuf"
	contentTypeBytes    = "application/octet-stream"
)

// Protobuf sends message, or decodes the response into it, in the binary format
// of protocol buffers.
func Protobuf(message proto.Message) Body {
	b := Body{accept: contentTypeProtobuf + ", application/protobuf", encode: func(c *call) (err error) {
		if c.Body, err = proto.Marshal(message); err != nil {
			return fmt.Errorf("encoding the body: %w", err)
		}
		return c.labelBody(contentTypeProtobuf, "proto", "octet-stream")
	}}
	if message != nil && message.ProtoReflect().IsValid() {
		b.decode = func(body []byte, contentType string) error {
			if err := refuseHTMLAndJSON(contentType); err != nil {
				return err
			}
			return proto.Unmarshal(body, message)
		}
	}
	return b
}

// Raw sends a []byte as it is, or stores the response's body in a *[]byte. Its
// Content-Type is application/octet-stream unless a [Header] gives another.
func Raw[T []byte | *[]byte](data T) Body {
	b := Body{accept: "*/*"}
	switch data := any(data).(type) {
	case []byte:
		b.encode = func(c *call) error {
			c.Body = data
			c.setDefault("Content-Type", contentTypeBytes)
			return nil
		}
	case *[]byte:
		if data != nil {
			b.decode = func(body []byte, _ string) error {
				*data = bytes.Clone(body)
				return nil
			}
		}
	}
	return b
}

// refuseHTMLAndJSON stops a gateway's page or error from decoding, by chance, to zeros.
func refuseHTMLAndJSON(contentType string) error {
	mediaType, _, _ := mime.ParseMediaType(contentType)
	if mediaType == "text/html" || strings.HasSuffix(mediaType, "json") {
		return errors.New("that is not the encoding of out")
	}
	return nil
}
