package v2

import (
	"sigs.k8s.io/controller-runtime/pkg/conversion"

	v1 "lab.example/notices/api/v1"
)

func (notice *Notice) ConvertTo(hub conversion.Hub) error {
	old := hub.(*v1.Notice)
	old.ObjectMeta, old.Spec, old.Status = notice.ObjectMeta, notice.Spec.Content, notice.Status
	return nil
}

func (notice *Notice) ConvertFrom(hub conversion.Hub) error {
	old := hub.(*v1.Notice)
	notice.ObjectMeta, notice.Spec.Content, notice.Status = old.ObjectMeta, old.Spec, old.Status
	return nil
}
