package tracing

import (
	"bytes"
	"compress/gzip"
	"math"
	"strings"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// encode returns the body of an export request. TracesData has the same wire
// form, and its package does not import gRPC.
func encode(batch []*tracepb.ResourceSpans, compress bool) ([]byte, error) {
	data := &tracepb.TracesData{ResourceSpans: batch}
	body, err := proto.Marshal(data)
	if err != nil {
		// Protobuf refuses text that is not UTF-8. One request for /%ff must
		// not cost the spans of all the others.
		mendText(data.ProtoReflect())
		body, err = proto.Marshal(data)
	}
	if err != nil || !compress {
		return body, err
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(body) // Close reports its error
	err = packer.Close()
	return packed.Bytes(), err
}

func mendText(message protoreflect.Message) {
	for field, value := range message.Range {
		switch content := value.Interface().(type) {
		case string:
			message.Set(field, protoreflect.ValueOfString(strings.ToValidUTF8(content, "\uFFFD")))
		case protoreflect.Message:
			mendText(content)
		case protoreflect.List:
			for i := 0; field.Message() != nil && i < content.Len(); i++ {
				mendText(content.Get(i).Message())
			}
		}
	}
}

func countSpans(batch []*tracepb.ResourceSpans) (count int) {
	for _, resource := range batch {
		for _, scope := range resource.GetScopeSpans() {
			count += len(scope.GetSpans())
		}
	}
	return count
}

// rejectedSpans reads partial_success.rejected_spans of an export response.
// Each is field 1 of its message, so each comes first.
func rejectedSpans(reply []byte) int {
	partialSuccess, _ := protowire.ConsumeBytes(firstField(reply, protowire.BytesType))
	count, _ := protowire.ConsumeVarint(firstField(partialSuccess, protowire.VarintType))
	return int(min(count, math.MaxInt32))
}

func firstField(message []byte, want protowire.Type) []byte {
	if number, kind, size := protowire.ConsumeTag(message); number == 1 && kind == want {
		return message[size:]
	}
	return nil
}
