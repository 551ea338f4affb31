package api

import (
	"cmp"
	"errors"
	"mime/multipart"
	"net/http"
	"reflect"
	"strings"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/binding"
	"github.com/zero/zero/internal/fields"
	"github.com/zero/zero/internal/query"
	"github.com/zero/zero/internal/schema"
)

var errInvalid = zero.NewError(http.StatusUnprocessableEntity, "the request is not valid")

// read fills v, the input struct, from the request, and checks it.
func (in *input) read(ctx *zero.Context, v reflect.Value) error {
	d := schema.NewDecoder()
	defer d.Release()
	for _, p := range in.parameters {
		d.Parameter(p.Member, v.FieldByIndex(p.Index), p.split(p.values(ctx)))
	}
	if err := d.Err(); err != nil {
		return zero.NewError(http.StatusRequestEntityTooLarge, "the parameters have too many values")
	}
	var body reflect.Value
	if in.body != nil {
		body = v.FieldByIndex(in.body.Index)
		reader := &bodyReader{decoder: d, member: in.body, target: body}
		reader.Decoder = reader
		if err := ctx.Bind(&reader.Custom); err != nil {
			return err
		}
	}
	if faults := d.Faults(); len(faults) > 0 {
		return invalid(faults)
	}
	if err := validate(body); err != nil {
		return err
	}
	return validate(v)
}

func (p *parameter) values(ctx *zero.Context) (values []string) {
	switch p.in {
	case inPath:
		return []string{ctx.Param(p.key)}
	case inQuery:
		for name, value := range query.Pairs(ctx.Request().URL.RawQuery) {
			if name == p.key {
				values = append(values, value)
			}
		}
	case inHeader:
		if p.key == "Host" { // net/http moves it
			return []string{ctx.Request().Host}
		}
		return ctx.Request().Header[p.key]
	case inCookie:
		if cookie, err := ctx.Request().Cookie(p.key); err == nil {
			return []string{cookie.Value}
		}
	}
	return values
}

// split separates a list's values at commas, if its style has them or no value could hold one.
func (p *parameter) split(values []string) (items []string) {
	if !p.Node.IsList() || !p.commas && p.Node.HasFreeText() {
		return values
	}
	for _, value := range values {
		for item := range strings.SplitSeq(value, ",") {
			if p.in == inHeader {
				item = strings.TrimSpace(item)
			}
			if value != "" {
				items = append(items, item)
			}
		}
	}
	return items
}

// A bodyReader takes the body from Bind.
type bodyReader struct {
	binding.Custom
	decoder *schema.Decoder
	member  *schema.Member
	target  reflect.Value
}

func (r *bodyReader) DecodeJSON(body []byte) error {
	r.decoder.JSON(r.member, r.target, body)
	return r.decoder.Err()
}

func (r *bodyReader) DecodeForm(from *multipart.Form) error {
	r.decoder.Form(r.member, r.target, from)
	return r.decoder.Err()
}

// invalid drops the causes of faults, which may quote a value and would reach the log.
func invalid(faults []*fields.Error) error {
	list := make([]zero.FieldError, len(faults))
	for i, fault := range faults {
		list[i] = zero.FieldError{Field: cmp.Or(fault.Field, "body"), Message: fault.Message}
		if own, ok := errors.AsType[*zero.Error](fault.Err); ok {
			if own.Status() != http.StatusBadRequest && own.Status() != http.StatusUnprocessableEntity {
				return own
			}
			list[i].Message = own.Message()
		}
	}
	return errInvalid.WithFields(list...)
}

// validate calls the Validate method of v, if there is a v and it has one.
func validate(v reflect.Value) error {
	if v.IsValid() && v.Kind() != reflect.Pointer {
		v = v.Addr()
	}
	if !v.IsValid() || v.IsNil() {
		return nil
	}
	validator, ok := v.Interface().(interface{ Validate() error })
	if !ok {
		return nil
	}
	err := validator.Validate()
	if _, isOwn := errors.AsType[*zero.Error](err); err == nil || isOwn {
		return err
	}
	return errInvalid.WithCause(err)
}
