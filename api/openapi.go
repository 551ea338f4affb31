package api

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/schema"
)

const jsonType = "application/json"

// OpenAPI returns the OpenAPI 3.1 document of app's routes, in JSON. The app need
// not be running. The same routes and settings always give the same bytes.
func OpenAPI(app *zero.App) ([]byte, error) {
	d := &document{
		app:      app,
		schemas:  schema.NewComponents(),
		patterns: map[string]pattern{},
		paths:    map[string]map[string]*huma.Operation{},
		schemes:  map[string]*huma.SecurityScheme{},
		ids:      map[string]bool{},
	}
	routes := slices.DeleteFunc(app.Routes(), func(route zero.Route) bool {
		return settingsOf(&route).hidden || !slices.Contains(documentedMethods, route.Method)
	})
	// Results and chosen IDs come first, so that they get the plain names.
	for _, route := range routes {
		if op := operationOf(&route); op != nil && op.result != nil {
			d.schemas.Describe(op.result)
		}
		if id := settingsOf(&route).id; id != "" {
			if d.ids[id] {
				return nil, fmt.Errorf("api: two routes have the operation ID %q", id)
			}
			d.ids[id] = true
		}
	}
	for _, route := range routes {
		d.add(&route)
	}
	return json.MarshalIndent(struct {
		OpenAPI    string                                `json:"openapi"`
		Info       *huma.Info                            `json:"info"`
		Paths      map[string]map[string]*huma.Operation `json:"paths"`
		Components components                            `json:"components"`
	}{
		"3.1.0",
		&huma.Info{Title: app.Config.String("APP_NAME", "zero"), Version: app.Config.String("APP_VERSION", "dev")},
		d.paths,
		components{d.schemas.Schemas, d.schemes},
	}, "", "  ")
}

// documentedMethods are those that OpenAPI 3.1 can describe. A mount has none of them.
var documentedMethods = []string{
	http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions, http.MethodTrace,
}

type components struct {
	Schemas         map[string]*huma.Schema         `json:"schemas,omitempty"`
	SecuritySchemes map[string]*huma.SecurityScheme `json:"securitySchemes,omitempty"`
}

type document struct {
	app      *zero.App
	schemas  *schema.Components
	patterns map[string]pattern // the first of each shape, as OpenAPI allows only one
	paths    map[string]map[string]*huma.Operation
	schemes  map[string]*huma.SecurityScheme
	ids      map[string]bool
}

// operationOf returns nil for a plain route.
func operationOf(route *zero.Route) *operation {
	op, _ := route.Metadata[operationKey{}].(*operation)
	return op
}

func (d *document) add(route *zero.Route) {
	own, method := parsePattern(route.Pattern), strings.ToLower(route.Method)
	listed, known := d.patterns[own.shape]
	if !known {
		listed, d.patterns[own.shape], d.paths[own.path] = own, own, map[string]*huma.Operation{}
	}
	if d.paths[listed.path][method] != nil {
		return // it differs from an earlier route only in a regular expression
	}
	s, op := settingsOf(route), operationOf(route)
	in := new(input)
	if op != nil {
		in = op.input
	}
	described := &huma.Operation{
		OperationID: s.id, Summary: s.summary, Description: s.description, Tags: s.tags, Deprecated: s.deprecated,
		Parameters:  d.parameters(in, own, listed),
		RequestBody: d.requestBody(in.body),
		Security:    d.security(route),
	}
	described.Responses = d.responses(route, described)
	if s.id == "" {
		described.OperationID = d.freeID(own.operationID(method))
	}
	d.paths[listed.path][method] = described
}

func (d *document) freeID(base string) string {
	id := base
	for i := 2; d.ids[id]; i++ {
		id = base + strconv.Itoa(i)
	}
	d.ids[id] = true
	return id
}

func (d *document) parameters(in *input, own, listed pattern) (all []*huma.Param) {
	for i, segment := range own.parameters {
		described := &huma.Param{In: inPath, Schema: &huma.Schema{Type: huma.TypeString}}
		if p := in.find(inPath, segment.name); p != nil {
			described = d.parameter(p)
		}
		described.Name, described.Required = listed.parameters[i].documentedName(), true
		if s := described.Schema; segment.expression != "" && s.Type == huma.TypeString && s.Pattern == "" {
			s.Pattern = "^(?:" + segment.expression + ")$"
		}
		all = append(all, described)
	}
	for _, p := range in.parameters {
		if p.in != inPath && !p.Hidden {
			all = append(all, d.parameter(p))
		}
	}
	return all
}

func (d *document) parameter(p *parameter) *huma.Param {
	s := d.schemas.Describe(p.Node)
	described := &huma.Param{Name: p.Name, In: p.in, Required: p.Required, Description: s.Description, Deprecated: s.Deprecated, Schema: s}
	s.Description = ""
	if p.Node.IsList() {
		described.Explode = new(!p.commas)
	}
	return described
}

func (d *document) requestBody(body *schema.Member) *huma.RequestBody {
	if body == nil {
		return nil
	}
	content, formType := map[string]*huma.MediaType{}, body.Node.FormType()
	if formType != "" {
		content[formType] = &huma.MediaType{Schema: d.schemas.DescribeForm(body.Node)}
	}
	if formType != "multipart/form-data" {
		content[jsonType] = &huma.MediaType{Schema: d.schemas.Describe(body.Node)}
	}
	return &huma.RequestBody{Description: body.Tag.Get("doc"), Required: body.Required, Content: content}
}

func (d *document) security(route *zero.Route) []map[string][]string {
	var name string
	switch mode := strings.ToLower(d.app.Config.String("AUTH_MODE", "")); {
	case route.Public:
		return nil
	case mode == "oauth" || needsPermission(route): // which only a token can give
		name = "bearer"
		d.schemes[name] = &huma.SecurityScheme{Type: "http", Scheme: "bearer", BearerFormat: "JWT"}
	case mode == "basic":
		name = "basic"
		d.schemes[name] = &huma.SecurityScheme{Type: "http", Scheme: "basic"}
	case mode == "apikey":
		name = "apiKey"
		d.schemes[name] = &huma.SecurityScheme{Type: "apiKey", In: inHeader, Name: "X-Api-Key"}
	default:
		return nil
	}
	return []map[string][]string{{name: append([]string{}, route.Scopes...)}}
}

func needsPermission(route *zero.Route) bool { return len(route.Scopes)+len(route.Roles) > 0 }

func (d *document) responses(route *zero.Route, described *huma.Operation) map[string]*huma.Response {
	s, op := settingsOf(route), operationOf(route)
	failures := slices.Clone(s.errors)
	if described.RequestBody != nil {
		failures = append(failures, http.StatusBadRequest)
	}
	if op != nil && (op.input.body != nil || len(op.input.parameters) > 0) {
		failures = append(failures, http.StatusUnprocessableEntity)
	}
	if described.Security != nil {
		failures = append(failures, http.StatusUnauthorized)
	}
	if needsPermission(route) {
		failures = append(failures, http.StatusForbidden)
	}
	content := d.errorContent(s)
	all := map[string]*huma.Response{"default": {Description: "Any other error", Content: content}}
	for _, status := range failures {
		all[strconv.Itoa(status)] = &huma.Response{Description: describeStatus(status), Content: content}
	}
	switch {
	case op != nil:
		all[strconv.Itoa(op.status)] = &huma.Response{Description: describeStatus(op.status), Content: d.resultContent(op)}
	case s.status != 0:
		all[strconv.Itoa(s.status)] = &huma.Response{Description: describeStatus(s.status)}
	default:
		all["2XX"] = &huma.Response{Description: "Success"}
	}
	return all
}

func describeStatus(status int) string {
	return cmp.Or(http.StatusText(status), "Status "+strconv.Itoa(status))
}

func (d *document) resultContent(op *operation) map[string]*huma.MediaType {
	if op.result == nil {
		return nil
	}
	s := d.schemas.Describe(op.result)
	if !op.bare {
		s = &huma.Schema{Type: huma.TypeObject, Required: []string{"data"}, Properties: map[string]*huma.Schema{"data": s}}
	}
	return map[string]*huma.MediaType{jsonType: {Schema: s}}
}
