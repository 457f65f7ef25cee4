//! A child process that can be ended together with everything it starts.

use std::{
    io,
    process::{Child, Command, ExitStatus},
    sync::{Arc, Mutex},
    time::Duration,
};

/// The longest that a killed process is waited for.
pub const GONE_WITHIN: Duration = Duration::from_millis(300);

pub struct Contained {
    pub child: Child,
    /// Closing this handle ends every process in the job. Windows closes it if we die.
    #[cfg(windows)]
    job: Option<std::os::windows::io::OwnedHandle>,
}

#[cfg(unix)]
impl Contained {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        Ok(Self { child: std::os::unix::process::CommandExt::process_group(command, 0).spawn()? })
    }

    /// Does not wait: a process stuck in the kernel may never end. Call it before reaping.
    fn kill(&mut self) {
        use rustix::process::{Pid, Signal, kill_process_group};
        // The child is not yet reaped, so its id still names its group, which may be empty by now.
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
    }

    /// A call that blocks until the process has exited, and leaves it to be reaped.
    pub fn exit_waiter(&self) -> io::Result<impl FnOnce() + Send + use<>> {
        use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};
        let pid = Pid::from_child(&self.child);
        let wait = move || waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
        Ok(move || {
            let _ = rustix::io::retry_on_intr(wait);
        })
    }
}

#[cfg(windows)]
impl Contained {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        use std::os::windows::process::CommandExt;
        let child = command
            .creation_flags(windows::Win32::System::Threading::CREATE_NO_WINDOW.0)
            .spawn()?;
        let job = Self::enclose(&child)
            .inspect_err(|error| tracing::debug!("no job object: {error}"))
            .ok();
        Ok(Self { child, job })
    }

    fn enclose(child: &Child) -> windows::core::Result<std::os::windows::io::OwnedHandle> {
        use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};

        use windows::Win32::{Foundation::HANDLE, System::JobObjects::*};
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags =
            JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
        // SAFETY: the new handle is owned at once, and the size is the structure's.
        unsafe {
            let job = CreateJobObjectW(None, None)?;
            let owned = OwnedHandle::from_raw_handle(job.0);
            SetInformationJobObject(
                job,
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size_of_val(&limits) as u32,
            )?;
            AssignProcessToJobObject(job, HANDLE(child.as_raw_handle()))?;
            Ok(owned)
        }
    }

    /// Does not wait: a process stuck in the kernel may never end.
    fn kill(&mut self) {
        // It may have ended already.
        let _ = self.child.kill();
        self.job.take();
    }

    /// A call that blocks until the process has exited.
    pub fn exit_waiter(&self) -> io::Result<impl FnOnce() + Send + use<>> {
        use std::os::windows::io::{AsHandle, AsRawHandle};

        use windows::Win32::{
            Foundation::HANDLE,
            System::Threading::{INFINITE, WaitForSingleObject},
        };
        let process = self.child.as_handle().try_clone_to_owned()?;
        Ok(move || {
            // SAFETY: the closure owns the handle, so it stays open for the call.
            unsafe { WaitForSingleObject(HANDLE(process.as_raw_handle()), INFINITE) };
        })
    }
}

impl Contained {
    pub fn share(self) -> Shared {
        Shared(Arc::new(Mutex::new(Some(self))))
    }
}

/// A process that one thread may kill while another waits to reap it: dropping either's copy kills
/// it, without waiting. Empty once it is being reaped, since its id may then go to another process.
#[derive(Clone)]
pub struct Shared(Arc<Mutex<Option<Contained>>>);

impl Drop for Shared {
    fn drop(&mut self) {
        if let Ok(mut slot) = self.0.lock()
            && let Some(process) = slot.as_mut()
        {
            process.kill();
        }
    }
}

impl Shared {
    /// Ends the process and its children if they still run, and waits for it.
    pub fn reap(&self) -> io::Result<ExitStatus> {
        let process = self.0.lock().ok().and_then(|mut slot| slot.take());
        let mut process = process.ok_or(io::ErrorKind::NotFound)?;
        process.kill();
        process.child.wait()
    }
}
