package shop

import (
	"flag"
	"os"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/oapi-codegen/oapi-codegen/v2/pkg/codegen"
	"github.com/stretchr/testify/require"

	"github.com/zero/zero/api"
	"github.com/zero/zero/zerotest"
)

var update = flag.Bool("update", false, "write the generated client")

func TestTheGeneratedClientIsCurrent(t *testing.T) {
	const path = "../shopclient/client.go"
	app := zerotest.NewApp(t, nil)
	AddRoutes(app.App)
	text, err := api.OpenAPI(app.App)
	require.NoError(t, err)
	document, err := openapi3.NewLoader().LoadFromData(text)
	require.NoError(t, err)
	code, err := codegen.Generate(document, codegen.Configuration{
		PackageName: "shopclient", Generate: codegen.GenerateOptions{Client: true, Models: true}, NoVCSVersionOverride: new("v2"),
		OutputOptions: codegen.OutputOptions{NullableType: true}, // without which a PATCH sends null for what it leaves out
	})
	require.NoError(t, err)
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(code), 0o644))
	}
	committed, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, code, string(committed), "run go test ./api/shop -update")
}
