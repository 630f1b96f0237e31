//! A stream of the driver as a queue.

use std::any::Any;
use std::ptr;
use std::sync::Arc;

use super::driver::{call, output};
use super::event::CudaFence;
use super::gpu::Gpu;
use super::sys::{self, Function, Status, Stream};
use crate::agent::{DEFAULT_STACK_SIZE, Dispatch, Fence, Priority, Queue, Shape};
use crate::error::{Error, Result, error};

/// Along each axis, on every GPU since sm_30.
const MAX_BLOCKS: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
const MAX_BLOCK_DEPTH: u16 = 64;

pub(super) struct CudaQueue {
    gpu: &'static Gpu,
    stream: Stream,
}

impl CudaQueue {
    /// The stream is a blocking one, so `cudaMemcpy` and `<<<>>>` keep their order with it.
    pub(super) fn new(gpu: &'static Gpu, priority: Priority) -> Result<Self> {
        let (api, _entered, mut least, mut greatest) = (gpu.api, gpu.enter()?, 0, 0);
        // SAFETY: these calls take only numbers, and places for their results.
        unsafe {
            call!(api, cuCtxGetStreamPriorityRange(&mut least, &mut greatest))?;
            // CUDA's default is its least.
            let priority = if priority == Priority::High { greatest } else { least };
            Ok(Self { gpu, stream: output!(api, cuStreamCreateWithPriority(0, priority))? })
        }
    }

    #[cold]
    fn refusal(&self, status: Status, shape: &Shape, blocks: [u32; 3]) -> Error {
        if blocks.iter().zip(MAX_BLOCKS).any(|(&count, most)| count > most) {
            error!(InvalidLaunch, "a grid of {blocks:?} workgroups is more than {MAX_BLOCKS:?}")
        } else if shape.workgroup[2] > MAX_BLOCK_DEPTH {
            error!(InvalidLaunch, "a workgroup is at most {MAX_BLOCK_DEPTH} work-items deep")
        } else {
            self.gpu.api.failure("cuLaunchKernel", status)
        }
    }
}

impl Queue for CudaQueue {
    fn is_asynchronous(&self) -> bool {
        true
    }

    fn dispatch(&self, dispatch: &Dispatch<'_>) -> Result<()> {
        let Dispatch { kernel, shape, arguments } = dispatch;
        let in_kernel = |error: Error| error.in_kernel(&kernel.metadata.name);
        // `map` is not inlined, and after the driver's code every call here misses the cache.
        let ([x, y, z], [width, height, depth]) = (shape.grid, shape.workgroup);
        let size = [u32::from(width), u32::from(height), u32::from(depth)];
        let blocks = [x / size[0], y / size[1], z / size[2]];
        if (0..3).any(|axis| blocks[axis] * size[axis] != shape.grid[axis]) {
            return Err(in_kernel(error!(
                InvalidLaunch,
                "NVIDIA's GPUs run only whole workgroups, and {:?} is no multiple of {size:?}",
                shape.grid
            )));
        }
        let (api, _entered) = (self.gpu.api, self.gpu.enter()?);
        if shape.stack_size > DEFAULT_STACK_SIZE {
            self.gpu.reserve_stack(shape.stack_size)?;
        }
        let function = Function(kernel.descriptor.get() as usize);
        let ([x, y, z], [width, height, depth]) = (blocks, size);
        let (shared, stream) = (shape.dynamic_shared_memory, self.stream);
        // SAFETY: the arguments have the kernel's layout, and the driver copies them. The module
        // waits for its kernels before it is unloaded.
        let status = unsafe {
            if shape.cooperative {
                let parameters = kernel.metadata.layout.explicit().iter();
                let each: Vec<_> = parameters.map(|it| arguments[it.offset()..].as_ptr()).collect();
                let (launch, each) = (api.cuLaunchCooperativeKernel, each.as_ptr());
                launch(function, x, y, z, width, height, depth, shared, stream, each)
            } else {
                let length = arguments.len();
                let packed = [
                    sys::LAUNCH_PARAM_BUFFER_POINTER,
                    arguments.as_ptr() as usize,
                    sys::LAUNCH_PARAM_BUFFER_SIZE,
                    &raw const length as usize,
                    sys::LAUNCH_PARAM_END,
                ];
                let packed = if length == 0 { ptr::null() } else { packed.as_ptr() };
                let launch = api.cuLaunchKernel;
                launch(function, x, y, z, width, height, depth, shared, stream, ptr::null(), packed)
            }
        };
        match status {
            sys::SUCCESS => Ok(()),
            sys::INVALID_VALUE | sys::LAUNCH_OUT_OF_RESOURCES => {
                Err(in_kernel(self.refusal(status, shape, blocks)))
            }
            // The failure may be an earlier kernel's.
            _ => Err(api.failure("cuLaunchKernel", status)),
        }
    }

    fn fence(&self, timed: bool) -> Result<Arc<dyn Fence>> {
        Ok(Arc::new(CudaFence::record(self.gpu, self.stream, timed)?))
    }

    fn follow(&self, fence: &Arc<dyn Fence>) -> Result<bool> {
        let Some(fence) = (&**fence as &dyn Any).downcast_ref::<CudaFence>() else {
            return Ok(false);
        };
        let _entered = self.gpu.enter()?;
        // SAFETY: both are alive, and the event may be another GPU's.
        unsafe { call!(self.gpu.api, cuStreamWaitEvent(self.stream, fence.handle(), 0))? };
        Ok(true)
    }

    fn reclaim(&self) {}
}

impl Drop for CudaQueue {
    fn drop(&mut self) {
        // SAFETY: the driver finishes the stream's work first.
        self.gpu.release(|api| unsafe { (api.cuStreamDestroy_v2)(self.stream) });
    }
}
