# From the project's root: docker build --file deploy/Dockerfile --tag structip .
FROM python:3.14-slim AS build
COPY . /source
RUN grep == /source/requirements-dev.txt > /pins.txt \
    && python -m venv /opt/structip \
    && /opt/structip/bin/pip install --no-cache-dir --constraint /pins.txt "/source[cluster]"

FROM python:3.14-slim
COPY --from=build /opt/structip /opt/structip
RUN useradd --create-home structip && install --directory --owner structip --mode 700 /data
USER structip
ENV PATH=/opt/structip/bin:$PATH STRUCTIP_DATA_DIR=/data
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["structip"]
CMD ["serve", "--host", "0.0.0.0"]
