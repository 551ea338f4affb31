// Package protobody decodes a request's body into a protobuf message. Its
// errors quote nothing of the body.
package protobody

import (
	"reflect"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/zero/zero/internal/fields"
	"github.com/zero/zero/internal/jsonbody"
)

const (
	// MediaType is the usual name of the binary format.
	MediaType = "application/x-protobuf"
	// maxDepth is the nesting that protobuf's C++ and Java parsers allow.
	maxDepth = 100
)

// IsMediaType reports whether a media type, in lower case and with no parameters, is the binary format.
func IsMediaType(mediaType string) bool {
	return mediaType == MediaType || mediaType == "application/protobuf" || mediaType == "application/vnd.google.protobuf"
}

// IsGenerated tells a message from a struct that only embeds one, and has fields of its own.
func IsGenerated(message proto.Message) bool {
	return reflect.TypeOf(message) == reflect.TypeOf(message.ProtoReflect().Interface())
}

// Decode fills message from the binary format. Its error is a *[fields.Error] or [jsonbody.ErrTooLarge].
func Decode(body []byte, message proto.Message) error {
	budget := jsonbody.NewBudget(len(body))
	if err := spend(&budget, body, message.ProtoReflect().Descriptor(), 0); err != nil {
		return err
	}
	return invalid(proto.UnmarshalOptions{RecursionLimit: maxDepth}.Unmarshal(body, message), message)
}

// DecodeJSON is [Decode] for protobuf's mapping to JSON. Unknown members are ignored.
func DecodeJSON(body []byte, message proto.Message) error {
	body = jsonbody.Trim(body)
	budget := jsonbody.NewBudget(len(body))
	if err := budget.Cover(body, message); err != nil {
		return err
	}
	return invalid(protojson.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: maxDepth}.Unmarshal(body, message), message)
}

func invalid(err error, message proto.Message) error {
	if err == nil {
		return nil
	}
	return &fields.Error{Message: "is not a valid " + string(message.ProtoReflect().Descriptor().FullName()), Err: err}
}

// spend takes from budget an estimate for the messages nested in body, as two
// bytes can ask for a struct of any size. It leaves faults to the decoder.
func spend(budget *jsonbody.Budget, body []byte, message protoreflect.MessageDescriptor, depth int) error {
	const overhead = 3 // the fields that every generated struct has
	known := message.Fields()
	if err := budget.Spend(reflect.TypeFor[string](), overhead+known.Len()); err != nil {
		return err
	}
	for len(body) > 0 && depth < maxDepth {
		number, wireType, length := protowire.ConsumeField(body)
		if length < 0 {
			break
		}
		if field := known.ByNumber(number); wireType == protowire.BytesType && field != nil && field.Message() != nil {
			_, _, tagLength := protowire.ConsumeTag(body)
			nested, _ := protowire.ConsumeBytes(body[tagLength:])
			if err := spend(budget, nested, field.Message(), depth+1); err != nil {
				return err
			}
		}
		body = body[length:]
	}
	return nil
}
