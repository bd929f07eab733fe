package migrate

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
)

// readSettings works out the container's variables and arguments, as the kubelet does.
func (t *tool) readSettings(ctx context.Context, cluster client.Reader) error {
	t.env, t.fromSecrets = map[string]string{}, map[string]dnsprovider.SecretRef{}
	for _, from := range t.container.EnvFrom {
		var data map[string]string
		var err error
		if ref := from.SecretRef; ref != nil {
			data, err = t.readSecret(ctx, cluster, ref.Name, ref.Optional)
		} else if ref := from.ConfigMapRef; ref != nil {
			data, err = t.readConfigMap(ctx, cluster, ref.Name, ref.Optional)
		}
		if err != nil {
			return err
		}
		for key, value := range data {
			t.env[from.Prefix+key] = value
		}
	}
	for _, v := range t.container.Env {
		value, err := t.variable(ctx, cluster, v)
		if err != nil {
			return err
		}
		t.env[v.Name] = value
	}
	words := slices.Concat(t.container.Command, t.container.Args)
	if len(t.container.Command) > 0 {
		words = words[1:]
	}
	for _, word := range words {
		t.args = append(t.args, t.expand(word))
	}
	return nil
}

func (t *tool) variable(ctx context.Context, cluster client.Reader, v corev1.EnvVar) (string, error) {
	switch from := v.ValueFrom; {
	case from == nil:
		return t.expand(v.Value), nil
	case from.SecretKeyRef != nil:
		ref := from.SecretKeyRef
		data, err := t.readSecret(ctx, cluster, ref.Name, ref.Optional)
		if value := strings.TrimSpace(data[ref.Key]); value != "" { // Of two keys with one value, this is the one in use.
			t.fromSecrets[value] = dnsprovider.SecretRef{Namespace: t.deployment.Namespace, Name: ref.Name, Key: ref.Key}
		}
		return data[ref.Key], err
	case from.ConfigMapKeyRef != nil:
		data, err := t.readConfigMap(ctx, cluster, from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Optional)
		return data[from.ConfigMapKeyRef.Key], err
	case from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace":
		return t.deployment.Namespace, nil
	}
	return "", nil
}

var variableReference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expand replaces $(NAME) where that variable is set, and $$ by $.
func (t *tool) expand(text string) string {
	return variableReference.ReplaceAllStringFunc(text, func(reference string) string {
		if reference == "$$" {
			return "$"
		}
		if value, ok := t.env[reference[2:len(reference)-1]]; ok {
			return value
		}
		return reference
	})
}

func (t *tool) get(ctx context.Context, cluster client.Reader, kind, name string, optional *bool, into client.Object) error {
	err := cluster.Get(ctx, client.ObjectKey{Namespace: t.deployment.Namespace, Name: name}, into)
	if ptr.Deref(optional, false) {
		err = client.IgnoreNotFound(err)
	}
	if err != nil {
		return fmt.Errorf("cannot read its %s %s: %w", kind, name, err)
	}
	return nil
}

func (t *tool) readConfigMap(ctx context.Context, cluster client.Reader, name string, optional *bool) (map[string]string, error) {
	var found corev1.ConfigMap
	err := t.get(ctx, cluster, "ConfigMap", name, optional, &found)
	return found.Data, err
}

func (t *tool) readSecret(ctx context.Context, cluster client.Reader, name string, optional *bool) (map[string]string, error) {
	var found corev1.Secret
	err := t.get(ctx, cluster, "Secret", name, optional, &found)
	data := map[string]string{}
	for key, value := range found.Data {
		data[key] = string(value)
		trimmed := strings.TrimSpace(string(value))
		if known, ok := t.fromSecrets[trimmed]; !ok || known.Name == name && key < known.Key {
			t.fromSecrets[trimmed] = dnsprovider.SecretRef{Namespace: t.deployment.Namespace, Name: name, Key: key}
		}
	}
	return data, err
}

// readFile reads a path as the container sees it, from the Secret or ConfigMap that is mounted there.
// It never opens a local file: the path is chosen by whoever wrote the Deployment.
func (t *tool) readFile(ctx context.Context, cluster client.Reader, file string) (string, error) {
	for _, mount := range t.container.VolumeMounts {
		rest, inside := strings.CutPrefix(path.Clean(file)+"/", path.Clean(mount.MountPath)+"/")
		if !inside {
			continue
		}
		files, err := t.readVolume(ctx, cluster, mount.Name)
		if content, ok := files[path.Join(mount.SubPath, rest)]; ok || err != nil {
			return content, err
		}
	}
	return "", fmt.Errorf("it reads the file %s, which comes from no Secret or ConfigMap", file)
}

// readVolume gives the files of a Secret or ConfigMap volume, and none for any other.
func (t *tool) readVolume(ctx context.Context, cluster client.Reader, name string) (data map[string]string, err error) {
	var items []corev1.KeyToPath
	for _, v := range t.pod().Volumes {
		if v.Name == name && v.Secret != nil {
			items = v.Secret.Items
			data, err = t.readSecret(ctx, cluster, v.Secret.SecretName, v.Secret.Optional)
		} else if v.Name == name && v.ConfigMap != nil {
			items = v.ConfigMap.Items
			data, err = t.readConfigMap(ctx, cluster, v.ConfigMap.Name, v.ConfigMap.Optional)
		}
	}
	if len(items) == 0 {
		return data, err
	}
	files := map[string]string{}
	for _, item := range items {
		files[item.Path] = data[item.Key]
	}
	return files, err
}

// flagValues reads arguments of the forms --name=value, --name value and --name.
func flagValues(args []string) map[string]string {
	values := map[string]string{}
	for i, arg := range args {
		name, value, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		switch {
		case !strings.HasPrefix(arg, "-"):
			continue
		case hasValue:
		case i+1 < len(args) && !strings.HasPrefix(args[i+1], "-"):
			value = args[i+1]
		default:
			value = "true"
		}
		if earlier := values[name]; earlier != "" && name == "dns01-recursive-nameservers" {
			value = earlier + "," + value
		}
		values[name] = value
	}
	return values
}
