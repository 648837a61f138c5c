//! Reading a job file, and every file that it names.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use heddle_compiler::MAX_STACK_BYTES;
use heddle_isa::{Config, Preference};
use toml::Spanned;

use super::document::Document;
use super::schema::{self, Dimensions, Table, Text, in_order};
use super::texture::{self, JobTexture};
use super::{Buffer, Expectation, Field, Job, JobArgument, JobLaunch, Variable};
use crate::array::{Tolerance, byte_count};
use crate::cuda::CudaBuild;
use crate::device::{DEVICE_MEMORY_BYTES, check_room, describe_texture, find_symbol};
use crate::error::unknown;
use crate::{Argument, Array, ElementType, InputError, Module, Pointer, Shape, read_text};

type Result<T> = std::result::Result<T, InputError>;

const PREFERENCES: [(&str, Preference); 2] =
    [("l1", Preference::L1), ("shared", Preference::Shared)];

impl Job {
    /// Reads a job file, its module and its arrays.
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_with_fmad(path, None)
    }

    /// As [`read`](Self::read), with `fmad`, if it is given, in the place of the job's own key.
    pub fn read_with_fmad(path: &Path, fmad: Option<bool>) -> Result<Self> {
        Self::read_as(path, fmad, false)
    }

    /// As [`read_with_fmad`](Self::read_with_fmad), with its module [for a debugger](Module::for_debugger).
    /// If `describes_variables`, a `.cu` file is compiled as by `nvcc -G`.
    pub fn read_for_debugger(
        path: &Path,
        fmad: Option<bool>,
        describes_variables: bool,
    ) -> Result<Self> {
        let job = Self::read_as(path, fmad, describes_variables)?;
        Ok(Self { module: job.module.for_debugger(), ..job })
    }

    fn read_as(path: &Path, fmad: Option<bool>, describes_variables: bool) -> Result<Self> {
        let document = Document { path, text: &read_text(path)? };
        let reader = Reader {
            document,
            inputs: vec![path.to_owned()],
            names: HashMap::new(),
            bytes: 0,
            first_address: None,
            has_variables: [false; 2],
        };
        reader.job(document.parse()?, fmad, describes_variables)
    }
}

struct Reader<'a> {
    document: Document<'a>,
    inputs: Vec<PathBuf>,
    /// Each buffer's place in the job's list, and after them each texture's.
    names: HashMap<String, usize>,
    /// The size of the buffers so far.
    bytes: u64,
    first_address: Option<Pointer>,
    /// Whether a buffer holds the global variables, and the constant ones.
    has_variables: [bool; 2],
}

impl Reader<'_> {
    fn job(
        mut self,
        job: schema::Job,
        fmad: Option<bool>,
        describes_variables: bool,
    ) -> Result<Job> {
        let document = self.document;
        let name = job.module.ok_or_else(|| {
            let advice = "start it with a line like `module = \"kernel.ptx\"`";
            document.error(0, format!("the job names no module; {advice}"))
        })?;
        let fmad = fmad.or(job.fmad).unwrap_or(true);
        let module = Module::read_as(&self.path(&name), CudaBuild { fmad, describes_variables });
        let module = self.at(&name, module)?.with_max_registers(job.max_registers);

        let Table(schema::Simulation { config, stress }) = job.simulation;
        let config = config.map(|name| self.config(&name)).transpose()?;
        let buffers =
            in_order(job.buffers).map(|(name, buffer)| self.buffer(&name, buffer, &module));
        let buffers = buffers.collect::<Result<_>>()?;
        let textures = in_order(job.textures).map(|(name, texture)| self.texture(&name, &texture));
        let textures = textures.collect::<Result<_>>()?;
        let variables = in_order(job.symbols).map(|(name, it)| self.variable(&name, it, &module));
        let variables = variables.collect::<Result<_>>()?;
        if job.launch.is_empty() {
            return Err(document.error(0, "the job launches nothing; add a `[[launch]]` section"));
        }
        let launches =
            job.launch.iter().map(|each| self.launch(each, &module)).collect::<Result<_>>()?;
        Ok(Job {
            path: document.path.to_owned(),
            text: document.text.to_owned(),
            inputs: self.inputs,
            module,
            fmad,
            any_pointer: self.first_address.map_or(Pointer::ANY, Pointer::any_alike),
            config,
            stress,
            buffers,
            textures,
            variables,
            launches,
        })
    }

    /// Puts any error in `result` at a key or a value.
    fn at<T, P>(&self, place: &Spanned<P>, result: Result<T>) -> Result<T> {
        result.map_err(|error| self.document.locate(place.span().start, error))
    }

    fn refuse<T, P>(&self, place: &Spanned<P>, message: impl Into<String>) -> Result<T> {
        Err(self.document.error_at(place, message))
    }

    fn path(&mut self, name: &Text) -> PathBuf {
        let path = self.document.path.parent().unwrap_or(Path::new("")).join(name.get_ref());
        self.inputs.push(path.clone());
        path
    }

    fn config(&mut self, name: &Text) -> Result<PathBuf> {
        if Config::preset(name.get_ref()).is_some() {
            return Ok(name.get_ref().into());
        }
        let path = self.path(name);
        if !path.is_file() {
            let (path, presets) = (path.display(), Config::PRESETS.join(", "));
            let message = format!("there is no file `{path}`, and the presets are: {presets}");
            return self.refuse(name, message);
        }
        Ok(path)
    }

    fn array(&mut self, name: &Text) -> Result<Array> {
        let array = Array::read(&self.path(name));
        self.at(name, array)
    }

    fn buffer(&mut self, key: &Text, buffer: schema::Buffer, module: &Module) -> Result<Buffer> {
        let name = key.get_ref();
        if name.is_empty() || name.contains(|each: char| each.is_control() || r"/\:".contains(each))
        {
            let why = "a buffer is saved in a file of its name";
            return self.refuse(key, format!("{name:?} cannot name a buffer, since {why}"));
        }
        let element_type = buffer.r#type.as_ref().map(|it| self.element_type(it)).transpose()?;
        let initial = buffer.file.as_ref().map(|file| self.array(file)).transpose()?;

        // A capture knows only bytes, so its files are read as whatever `type` the user has put in.
        let recast = |array: Array| match element_type
            .zip(buffer.count)
            .filter(|_| buffer.address.is_some())
        {
            Some((kind, count)) => array.recast(kind, count),
            None => array,
        };
        let initial = initial.map(recast);

        let (element_type, shape) = match (&initial, element_type, buffer.count) {
            (Some(array), _, count) => {
                let stated = (
                    element_type.unwrap_or(array.element_type()),
                    count.unwrap_or(array.elements().len() as u64),
                );
                self.at(key, agree(name, stated, array, "file"))?;
                (array.element_type(), array.shape().to_vec())
            }
            (None, Some(element_type), Some(count)) => (element_type, vec![count]),
            _ => {
                let message = format!("buffer `{name}` needs a `file`, or a `type` and a `count`");
                return self.refuse(key, message);
            }
        };
        let bytes = byte_count(element_type, &shape);
        self.bytes = self.bytes.saturating_add(bytes);
        self.at(
            key,
            check_room(self.bytes, DEVICE_MEMORY_BYTES, bytes, &format!("buffer `{name}`")),
        )?;

        let (address, variables) =
            (self.address(&buffer)?, self.variables(&buffer, bytes, module)?);
        let tolerance = self.tolerance(&buffer)?;
        if address.is_some()
            && tolerance != Tolerance::Exact
            && matches!(element_type, ElementType::U32 | ElementType::U8)
        {
            return self.refuse(key, format!("a tolerance would compare the bits of `{name}`; give it its true `type`, such as \"f32\""));
        }
        let expectation = buffer.expect.as_ref().map(|file| {
            let (array, count) = (recast(self.array(file)?), bytes / element_type.size() as u64);
            self.at(file, agree(name, (element_type, count), &array, "expected file"))?;
            Ok(Expectation { array, tolerance })
        });
        self.names.insert(name.clone(), self.names.len());
        Ok(Buffer {
            name: name.clone(),
            offset: key.span().start,
            in_data_share: buffer.in_data_share,
            address,
            variables,
            element_type,
            shape,
            initial,
            expectation: expectation.transpose()?,
        })
    }

    fn address(&mut self, buffer: &schema::Buffer) -> Result<Option<Pointer>> {
        let Some(address) = &buffer.address else { return Ok(None) };
        let start = Pointer::from_bits(*address.get_ref());
        let high = self.first_address.get_or_insert(start).high();
        let unit = if buffer.variables.is_some() { 256 } else { 16 };
        match start.high() == high {
            _ if buffer.in_data_share => {
                self.refuse(address, "a buffer has either an `address` or `in_data_share`")
            }
            _ if !start.address().is_multiple_of(unit) => {
                self.refuse(address, format!("this address must be a multiple of {unit}"))
            }
            true => Ok(Some(start)),
            false => self.refuse(
                address,
                format!("the upper 32 bits of every address must be alike, here {high:#x}"),
            ),
        }
    }

    /// Which of the module's segments a buffer of so many bytes holds.
    fn variables(
        &mut self,
        buffer: &schema::Buffer,
        bytes: u64,
        module: &Module,
    ) -> Result<Option<usize>> {
        let Some(kind) = &buffer.variables else { return Ok(None) };
        let index = self.document.choice("variables", kind, &[("global", 0), ("constant", 1)])?;
        let needed = [&module.data().global, &module.data().constant][index].size;
        if std::mem::replace(&mut self.has_variables[index], true) {
            self.refuse(kind, format!("only one buffer can hold the {kind} variables"))
        } else if buffer.address.is_none() {
            self.refuse(kind, "a buffer of variables needs an `address`")
        } else if bytes < needed.into() {
            self.refuse(
                kind,
                format!(
                    "the module's {kind} variables take {needed} bytes, and the buffer has {bytes}"
                ),
            )
        } else {
            Ok(Some(index))
        }
    }

    fn element_type(&self, name: &Text) -> Result<ElementType> {
        ElementType::from_name(name.get_ref()).ok_or_else(|| {
            let names = Vec::from_iter(ElementType::ALL.iter().map(|each| each.name())).join(", ");
            self.document.error_at(name, format!("unknown type `{name}`; the types are: {names}"))
        })
    }

    fn tolerance(&self, buffer: &schema::Buffer) -> Result<Tolerance> {
        let bound = |key: &str, value: &Option<Spanned<f64>>| match value {
            None => Ok(0.0),
            Some(value) if buffer.expect.is_none() => {
                self.refuse(value, format!("`{key}` needs an `expect` file"))
            }
            Some(value) if (0.0..f64::INFINITY).contains(value.get_ref()) => Ok(*value.get_ref()),
            Some(value) => self.refuse(value, format!("`{key}` must be finite and not negative")),
        };
        Ok(match (&buffer.rtol, &buffer.atol) {
            (None, None) => Tolerance::Exact,
            (rtol, atol) => {
                Tolerance::Within { relative: bound("rtol", rtol)?, absolute: bound("atol", atol)? }
            }
        })
    }

    fn texture(&mut self, name: &Text, texture: &schema::Texture) -> Result<JobTexture> {
        if self.names.insert(name.get_ref().clone(), self.names.len()).is_some() {
            return self.refuse(name, format!("`{name}` already names a buffer"));
        }
        let texels = self.array(&texture.file)?;
        let sampler = texture::sampler(self.document, texture)?;
        self.at(name, describe_texture(&texels, sampler))?;
        Ok(JobTexture { offset: name.span().start, texels, sampler })
    }

    fn variable(
        &mut self,
        name: &Text,
        entry: schema::Symbol,
        module: &Module,
    ) -> Result<Variable> {
        let (_, symbol) = self.at(name, find_symbol(module, name.get_ref()))?;
        let Some(file) = entry.file else {
            return self.refuse(name, format!("`{name}` needs a `file`"));
        };
        let array = self.array(&file)?;
        let (bytes, kind, room) = (array.bytes().len(), array.element_type(), symbol.size as usize);
        if bytes > room {
            let message =
                format!("the file has {bytes} bytes of {kind}, but variable `{name}` holds {room}");
            return self.refuse(&file, message);
        }
        Ok(Variable { name: name.get_ref().clone(), array })
    }

    fn launch(&self, entry: &Spanned<Table<schema::Launch>>, module: &Module) -> Result<JobLaunch> {
        let Table(schema::Launch { kernel, grid, block, shared, stack, prefer, cooperative, args }) =
            entry.get_ref();
        let shape = Shape { grid: self.dimensions("grid", grid)?, ..Shape::linear(1, 1) };
        self.at(grid, shape.check())?;
        let shape =
            Shape { block: self.dimensions("block", block)?, shared_bytes: *shared, ..shape };
        self.at(block, shape.check())?;

        let stack_bytes = stack.as_ref().map(|stack| match *stack.get_ref() {
            _ if !module.is_ptx() => {
                self.refuse(stack, "machine code keeps the stack of `heddle compile --stack`")
            }
            bytes @ ..=MAX_STACK_BYTES => Ok(bytes),
            _ => {
                self.refuse(stack, format!("a thread's stack has at most {MAX_STACK_BYTES} bytes"))
            }
        });
        let preference = prefer.as_ref().map(|it| self.document.choice("prefer", it, &PREFERENCES));
        let arguments = args.iter().flat_map(Spanned::get_ref).map(|each| self.argument(each));
        Ok(JobLaunch {
            kernel: kernel.get_ref().clone(),
            shape,
            stack_bytes: stack_bytes.transpose()?,
            preference: preference.unwrap_or(Ok(Preference::None))?,
            is_cooperative: *cooperative,
            arguments: arguments.collect::<Result<_>>()?,
            kernel_offset: kernel.span().start,
            block_offset: block.span().start,
            arguments_offset: args.as_ref().map_or(entry.span(), Spanned::span).start,
        })
    }

    fn dimensions(&self, key: &str, value: &Spanned<Dimensions>) -> Result<[u32; 3]> {
        let given = match value.get_ref() {
            Dimensions::One(size) => std::slice::from_ref(size),
            Dimensions::Several(sizes) => sizes,
        };
        if !(1..=3).contains(&given.len()) {
            let message = format!("`{key}` has {} dimensions; it must have 1 to 3", given.len());
            return self.refuse(value, message);
        }
        let mut sizes = [1; 3];
        for (size, &given) in sizes.iter_mut().zip(given) {
            let out_of_range =
                |_| self.refuse(value, format!("{given} is out of range for `{key}`"));
            *size = given.try_into().or_else(out_of_range)?;
        }
        Ok(sizes)
    }

    fn argument(&self, argument: &Spanned<schema::Argument>) -> Result<JobArgument> {
        use schema::Argument::*;
        Ok(match argument.get_ref() {
            Name(name) => JobArgument::Buffer(self.at(argument, self.buffer_named(name))?),
            Integer(number) => JobArgument::Number(Argument::Integer(*number)),
            Float(number) => JobArgument::Number(Argument::Float(*number)),
            List(fields) => {
                JobArgument::Struct(fields.iter().map(|it| self.field(it)).collect::<Result<_>>()?)
            }
            Table(_) => {
                let message =
                    "a struct is a list of its fields, like `[{ f32 = 1.5 }, { s16 = 7 }]`";
                return self.refuse(argument, message);
            }
        })
    }

    fn field(&self, field: &Spanned<schema::Argument>) -> Result<Field> {
        use schema::Argument::*;
        let entry = match field.get_ref() {
            Table(entries) if entries.len() == 1 => entries.first_key_value(),
            _ => None,
        };
        let bytes = match entry.map(|(key, value)| (key, key.get_ref() == "ptr", value)) {
            Some((_, true, Name(name))) => {
                return self.at(field, self.buffer_named(name)).map(Field::Buffer);
            }
            Some((key, false, &Integer(number))) => self.element_type(key)?.encode_integer(number),
            Some((key, false, &Float(number))) => self.element_type(key)?.encode_float(number),
            _ => {
                let form = "one type and its value, like `{ f32 = 1.5 }` or `{ ptr = \"a\" }`";
                return self.refuse(field, format!("a struct's field is {form}"));
            }
        };
        bytes.map(Field::Number).or_else(|why| self.refuse(field, format!("this field {why}")))
    }

    fn buffer_named(&self, name: &str) -> Result<usize> {
        self.names.get(name).copied().ok_or_else(|| {
            let mut names: Vec<&str> = self.names.keys().map(String::as_str).collect();
            names.sort_by_key(|&name| self.names[name]);
            InputError::new(unknown("buffer", name, names))
        })
    }
}

/// Requires a file to have a buffer's type and count.
fn agree(
    name: &str,
    (element_type, count): (ElementType, u64),
    array: &Array,
    file: &str,
) -> Result<()> {
    let (found_type, found) = (array.element_type(), array.elements().len() as u64);
    if (found_type, found) == (element_type, count) {
        return Ok(());
    }
    Err(InputError::new(format!(
        "buffer `{name}` has {count} of {element_type}, but its {file} has {found} of {found_type}"
    )))
}
