//! Descriptors from ROCr's image extension. A descriptor is plain data, so ROCr's own object is
//! destroyed as soon as that is copied.

use std::ffi::c_void;

use hsa_sys::*;
use processors::Generation;
use processors::image::{Addressing, Filter, Geometry, Image, Sampler};

use super::gpu::Gpu;
use super::runtime::{Runtime, call, check, output};
use crate::agent::texture::{Descriptors, hsa_format};
use crate::error::{Result, error};

const LINEAR_LAYOUT: u32 = 1;
const READ_ONLY: u32 = 1;
/// The bits of a descriptor's fourth word that give its geometry.
const TYPE: u32 = 15 << 28;

/// `hsa_ext_image_descriptor_t`.
#[repr(C)]
struct ImageRequest {
    geometry: u32,
    size: [usize; 3],
    layers: usize,
    format: [u32; 2],
}

/// `hsa_ext_sampler_descriptor_t`.
#[repr(C)]
struct SamplerRequest {
    is_normalized: u32,
    is_linear: u32,
    addressing: u32,
}

/// A handle is the address of its descriptor.
type Handle = *const u32;
type Destroy = unsafe extern "C" fn(hsa_agent_t, Handle) -> hsa_status_t;
type CreateSampler =
    unsafe extern "C" fn(hsa_agent_t, &SamplerRequest, *mut c_void) -> hsa_status_t;
/// The middle arguments are the access, the layout, and the pitches of rows and of slices.
type CreateImage = unsafe extern "C" fn(
    hsa_agent_t,
    &ImageRequest,
    u64,
    u32,
    u32,
    usize,
    usize,
    *mut c_void,
) -> hsa_status_t;

/// `hsa_ext_images_1_pfn_t`.
#[repr(C)]
struct Extension {
    _opaque_images: [usize; 3],
    destroy_image: Option<Destroy>,
    _copies: [usize; 4],
    create_sampler: Option<CreateSampler>,
    destroy_sampler: Option<Destroy>,
    _queries: [usize; 2],
    create_image: Option<CreateImage>,
}

fn image_request(image: &Image) -> ImageRequest {
    let [width, height, depth] = image.size.map(|it| it as usize);
    let (geometry, size, layers) = match image.geometry {
        Geometry::Line => (0, [width, 1, 0], 0),
        Geometry::Plane => (1, [width, height, 0], 0),
        // There ROCr would tile it after all, so it is asked for as layers, which lie the same way.
        Geometry::Volume if image.generation == Generation::Gfx11 => (4, [width, height, 0], depth),
        Geometry::Volume => (2, [width, height, depth], 0),
        Geometry::Lines => (3, [width, 1, 0], depth),
        Geometry::Planes | Geometry::Cube => (4, [width, height, 0], depth),
    };
    ImageRequest { geometry, size, layers, format: hsa_format(image.format) }
}

fn sampler_request(sampler: &Sampler) -> SamplerRequest {
    SamplerRequest {
        is_normalized: sampler.is_normalized.into(),
        is_linear: (sampler.filters[0] == Filter::Linear).into(),
        addressing: match sampler.addressing[0] {
            Addressing::Border => 2,
            Addressing::Wrap => 3,
            Addressing::Mirror => 4,
            _ => 1,
        },
    }
}

impl Runtime {
    /// ROCr describes one linear level, to which any others are added.
    pub(super) fn descriptors(
        &self,
        gpu: &Gpu,
        image: &Image,
        sampler: &Sampler,
    ) -> Result<Descriptors> {
        let (api, agent) = (&self.api, gpu.handle);
        // ROCr wants the version of its own table for tools, though this one does not change with it.
        let found = (1..=8).find_map(|version| {
            let (images, size) = (HSA_EXTENSION_IMAGES as u16, size_of::<Extension>());
            let get = |to| {
                // SAFETY: `to` has room for that size.
                unsafe {
                    call!(api, hsa_system_get_major_extension_table(images, version, size, to))
                }
            };
            // SAFETY: zeros are a table with no functions.
            Some((version, unsafe { output::<Extension>(get) }.ok()?))
        });
        // ROCr 6 would crash, having lost that generation's part of its address library.
        if image.generation == Generation::Gfx8 && matches!(found, Some((2.., _))) {
            return Err(error!(Unsupported, "textures and surfaces on gfx8 need ROCr 5"));
        }
        let Some((
            _,
            Extension {
                create_image: Some(create_image),
                destroy_image: Some(destroy_image),
                create_sampler: Some(create_sampler),
                destroy_sampler: Some(destroy_sampler),
                ..
            },
        )) = found
        else {
            return Err(error!(Unsupported, "this ROCr was built without images"));
        };

        let pitch = image.padded(image.pitch.unwrap_or(image.size[0])) as usize;
        // SAFETY: the functions have these types in hsa_ext_image.h. Each handle leads to at least
        // as many words as are read, in memory of the host's, until it is destroyed.
        let mut made = unsafe {
            let handle: Handle = output(|to| {
                let (request, at) = (image_request(image), image.address);
                let status =
                    create_image(agent, &request, at, READ_ONLY, LINEAR_LAYOUT, pitch, 0, to);
                check(api, "hsa_ext_image_create_with_layout", status)
            })?;
            let image = handle.cast::<[u32; 8]>().read();
            destroy_image(agent, handle);
            let handle: Handle = output(|to| {
                let status = create_sampler(agent, &sampler_request(sampler), to);
                check(api, "hsa_ext_sampler_create", status)
            })?;
            let sampler = handle.cast::<[u32; 4]>().read();
            destroy_sampler(agent, handle);
            Descriptors { image, sampler }
        };
        made.image[3] = made.image[3] & !TYPE | image.write()[3] & TYPE;
        image.write_levels(&mut made.image);
        sampler.amend(image.generation, &mut made.sampler);
        // Copies go by our own idea of where the texels lie.
        if Image::read(image.generation, &made.image).map(|it| it.layout()) != Some(image.layout())
        {
            return Err(error!(
                Unsupported,
                "ROCr lays this image out in another way than hipstate"
            ));
        }
        Ok(made)
    }
}
