package api

import (
	"context"
	"errors"

	"connectrpc.com/connect"
	"github.com/graph-gophers/graphql-go"
	"github.com/graph-gophers/graphql-go/relay"
	"go.uber.org/zap"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/zero/zero"
)

func mountGRPC(app *zero.App) {
	const path = "/greet.v1.Greeter/" // generated code returns the path and the handler
	app.Mount(path, connect.NewUnaryHandlerSimple(path+"Greet", greet))
}

func greet(ctx context.Context, name *wrapperspb.StringValue) (*wrapperspb.StringValue, error) {
	request := zero.FromContext(ctx)
	var greeting string
	if err := request.GetService("words").Get(ctx, "/greeting", &greeting); err != nil {
		request.Logger().Error("no greeting", zap.Error(err))
		return nil, connect.NewError(connect.CodeUnavailable, errors.New("try again later"))
	}
	caller, _ := request.Caller()
	return wrapperspb.String(greeting + " " + name.GetValue() + ", from " + caller.Name), nil
}

func mountGraphQL(app *zero.App) {
	schema := graphql.MustParseSchema(`type Query { greeting: String! }`, &resolver{}, graphql.MaxDepth(10))
	app.Mount("/graphql", &relay.Handler{Schema: schema})
}

type resolver struct{}

func (*resolver) Greeting(ctx context.Context) (string, error) {
	request := zero.FromContext(ctx)
	var greeting string
	if err := request.GetService("words").Get(ctx, "/greeting", &greeting); err != nil {
		request.Logger().Error("no greeting", zap.Error(err))
		return "", errors.New("try again later")
	}
	caller, _ := request.Caller()
	return greeting + " " + caller.Name, nil
}
