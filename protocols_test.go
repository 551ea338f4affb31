package zero_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/zero/zero"
	"github.com/zero/zero/zerotest"
)

func TestBindTakesProtobufAndProtobufSendsIt(t *testing.T) {
	app := zerotest.NewApp(t, nil)
	app.Post("/", func(ctx *zero.Context) error {
		var message descriptorpb.DescriptorProto
		if err := ctx.Bind(&message); err != nil {
			return err
		}
		return ctx.Protobuf(&message)
	})
	app.Post("/struct", func(ctx *zero.Context) error { return ctx.Bind(new(struct{})) })
	encoded, err := proto.Marshal(&descriptorpb.DescriptorProto{ReservedName: []string{"a"}})
	if err != nil {
		t.Fatal(err)
	}
	binary := zerotest.Header("Content-Type", "application/x-protobuf")
	for _, result := range []*zerotest.Result{app.Call("POST", "/", encoded, binary), app.Call("POST", "/", `{"reservedName":["a"],"other":1}`)} {
		if result.Body != string(encoded) || result.Header.Get("Content-Type") != "application/x-protobuf" {
			t.Errorf("got %d %q %v", result.Status, result.Body, result.Header)
		}
	}
	emptyFields := bytes.Repeat([]byte{0x12, 0}, 1<<20) // 2 MB that would take over 200 MB
	for want, result := range map[int]*zerotest.Result{
		http.StatusBadRequest:            app.Call("POST", "/", encoded[:2], binary),
		http.StatusRequestEntityTooLarge: app.Call("POST", "/", emptyFields, binary),
		http.StatusUnsupportedMediaType:  app.Call("POST", "/struct", encoded, binary),
	} {
		if result.Status != want {
			t.Errorf("got %d %.100s, want %d", result.Status, result.Body, want)
		}
	}
}

func TestAMountedHandlerReachesItsContext(t *testing.T) {
	issuer := zerotest.NewIssuer(t)
	app := zerotest.NewApp(t, issuer.Settings(nil))
	app.Mount("/other", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := zero.FromContext(context.WithoutCancel(r.Context()))
		caller, _ := ctx.Caller()
		fmt.Fprint(w, caller.Name, " ", ctx.CorrelationID())
	}))
	result := app.Call("GET", "/other", nil, zerotest.Bearer(issuer.Token(map[string]any{"sub": "ann"})), zerotest.Header("X-Correlation-ID", "abc"))
	if result.Body != "ann abc" || zero.FromContext(t.Context()) != nil {
		t.Errorf("got %d %s", result.Status, result.Body)
	}
}
